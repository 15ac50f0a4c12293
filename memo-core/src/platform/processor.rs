//! What kind of processor this machine has, for builds that target it.

use std::{collections::BTreeSet, fs};

/// The fields of Linux's reports that tell kinds apart, on x86, Arm, POWER, RISC-V and s390, and
/// for NVIDIA's GPUs. Clock rates and the number of cores are not among them.
const FIELDS: &str = "vendor_id,cpu family,model,model name,cache size,flags,features,\
    cpu implementer,cpu architecture,cpu variant,cpu part,cpu,isa,uarch,facilities";

/// A text that differs between machines for which `-march=native` or nvcc's `-arch=native` may
/// differ. Where the system has no report, it is the host's name, so nothing is shared.
pub(crate) fn processor_kind() -> String {
    let mut report = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    for gpu in fs::read_dir("/proc/driver/nvidia/gpus").into_iter().flatten().flatten() {
        report += &fs::read_to_string(gpu.path().join("information")).unwrap_or_default();
    }
    kind_in(&report).unwrap_or_else(super::host_name)
}

fn kind_in(report: &str) -> Option<String> {
    let tells_kind = |line: &&str| {
        let field = line.split(':').next().unwrap_or_default().trim();
        FIELDS.split(',').any(|known| field.eq_ignore_ascii_case(known))
    };
    let lines = BTreeSet::from_iter(report.lines().filter(tells_kind));
    (!lines.is_empty()).then(|| Vec::from_iter(lines).join("\n"))
}

#[cfg(test)]
mod tests {
    use super::kind_in;

    #[test]
    fn kind_follows_the_model_and_features_but_not_the_clock_or_core_count() {
        let core = |number, model, mhz, flags| {
            format!(
                "processor\t: {number}\nmodel\t\t: {model}\ncpu MHz\t: {mhz}\nflags\t: {flags}\n\n"
            )
        };
        let kind = kind_in(&core(0, 85, 2500, "sse avx2"));
        assert_eq!(kind, kind_in(&(core(0, 85, 800, "sse avx2") + &core(1, 85, 3100, "sse avx2"))));
        assert_ne!(kind, kind_in(&core(0, 85, 2500, "sse avx2 avx512f")));
        assert_ne!(kind, kind_in(&core(0, 106, 2500, "sse avx2")));
        assert_ne!(kind_in("CPU part\t: 0xd0c"), kind_in("CPU part\t: 0xd40"));
        assert_eq!(kind_in("processor\t: 0"), None);
    }
}
