//! Included files and compile-time variables.

edits! { Id;
    a_function_exported_under_another_name_counts: r#"
        unsafe extern "C" { fn native(); } #[memoize(disk)] fn root() { native() }
        #[unsafe(export_name = "native")] fn other() { «1→2» }"#,
    included_files_count: r#"
        include!("items.rs"); mod made { include!(concat!(env!("OUT_DIR"), "/made.rs")); } fn named() { «1→2» }
        macro_rules! asset { ($name:literal) => { include_str!(concat!("../assets/", $name)) } }
        #[memoize(disk)] fn root() { include_str!("a.txt"); include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/b.bin"));
            include!("value.rs"); item(); made::f(); asset!("c.txt"); include_dir!("$CARGO_MANIFEST_DIR/tree") }
        //- env OUT_DIR=$BASE/out
        //- src/a.txt
        «1→2»
        //- b.bin
        «1→2»
        //- src/value.rs
        named() + «1→2»
        //- src/items.rs
        fn item() { include_str!("d.txt"); «1→2» }
        //- src/d.txt
        «1→2»
        //- out/made.rs
        pub fn f() { «1→2» }
        //- assets/c.txt
        «1→2»
        //- tree/deep/e.txt
        «1→2»"#,
    variables_count: r#"
        #[memoize(disk)] fn root() { env!("A", "why"); format!("{:?}", option_env!("B")) }
        //- env A=«1→2»
        //- env «OTHER→B»="#,
    native_code_counts_by_its_build_script: r#"
        unsafe extern "C" { fn native(); } #[memoize(disk)] fn root() { native() }
        //- build.rs
        fn main() { cc::Build::new().file("native.c").opt_level(«1→2»); }
        //- native.c
        «1→2»"#,
    a_path_that_macros_put_together_is_followed: r#"
        macro_rules! data { ($name:literal) => { concat!(env!("CARGO_MANIFEST_DIR"), "/data/", $name) }; }
        macro_rules! text { ($name:literal) => { include_str!($name) } } macro_rules! prompt { () => { text!("b.txt") } }
        #[memoize(disk)] fn root() { include_str!(data!("a.txt")); prompt!(); text!("c.txt") }
        //- data/a.txt
        «1→2»
        //- src/b.txt
        «1→2»"#,
    another_crates_macro_may_read_a_file_or_the_build_scripts_output: r#"
        mod wire { tonic::include_proto!("api"); }
        #[memoize(disk)] fn root() { wire::Request::default(); sqlx::query_file_as!(Row, "queries/a.sql") }
        //- build.rs
        fn main() { compile_protos("proto/api.proto") }
        //- proto/api.proto
        «1→2»
        //- queries/a.sql
        «1→2»"#,
    an_included_expression_includes_from_its_own_folder: r#"
        #[memoize(disk)] fn root() { include!("tables/all.rs") }
        //- src/tables/all.rs
        [include_str!("a.txt")]
        //- src/tables/a.txt
        «1→2»"#,
    native_code_counts_with_its_headers_and_behind_patterns: r#"
        unsafe extern "C" { fn native(); } #[memoize(disk)] fn root() { native() }
        //- build.rs
        fn main() { build.file("c/main.c").files(glob("kernels/*.cu")).file(format!("arch/{arch}.s")); }
        //- c/main.c
        #include "main.h"
        //- c/main.h
        # include "../shared/limits.h"
        #include "main.h"
        //- shared/limits.h
        «1→2»
        //- kernels/sum.cu
        «1→2»
        //- arch/x86.s
        «1→2»"#,
}

edits! { Nothing;
    other_files_and_cargos_paths_do_not_count: r#"
        include!(concat!(env!("OUT_DIR"), "/made.rs")); fn main() { include_str!("a.txt"); env!("A"); }
        #[memoize(disk)] fn root() { env!("CARGO_MANIFEST_DIR"); env!("OUT_DIR"); f() }
        //- env OUT_DIR=$BASE/«debug→release»
        //- env A=«1→2»
        //- src/a.txt
        «1→2»
        //- debug/made.rs
        fn f() {} fn g() { «1→2» }
        //- release/made.rs
        fn f() {}"#,
}
