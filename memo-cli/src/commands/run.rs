//! `memo run`.

use std::{
    ffi::OsString,
    fs,
    io::{self, ErrorKind, IsTerminal, Write},
    path::{self, Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::{Context as _, Result, ensure};
use clap::{Args, ValueHint};
use memo::{
    __private::run::{check_cache_name, exit_code, find_program},
    BuildCache, Outcome,
};

#[cfg(unix)]
use crate::signals;
use crate::{context::Context, output};

/// The statuses that shells give.
const CANNOT_START: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Why a build is not stored.
enum Failure {
    /// The status to exit with.
    Status(u8),
    /// Ctrl-C at the terminal.
    #[cfg(unix)]
    Interrupted,
}

/// Run a build command, or restore the files that it made last time
///
/// The key is the command, the content of its program, and the sources in the build folder. The
/// command runs without a shell, and its output and exit status are passed on. A restore runs
/// nothing, so it repeats no output.
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    memo run --tool gcc --env CFLAGS -- make -j8\n  \
    memo run -C paper --source '*.tex' --artifact '*.pdf' -- pdflatex main.tex")]
pub struct Run {
    /// The build folder, in which the command runs
    #[arg(short = 'C', value_name = "DIR", default_value = ".", value_hint = ValueHint::DirPath)]
    folder: PathBuf,
    /// The cache to keep the artifacts in
    #[arg(long, value_name = "NAME", default_value = "builds")]
    cache: String,
    /// Files that count in the key; a leading `!` leaves files out [default: C, C++, CUDA and
    /// Python sources, makefiles and .bin files]
    #[arg(long, value_name = "GLOB")]
    source: Vec<String>,
    /// Files to store, of those that the command writes [default: libraries and programs]
    #[arg(long, value_name = "GLOB")]
    artifact: Vec<String>,
    /// An environment variable whose value counts in the key
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
    /// Another program whose content counts in the key, such as the compiler
    #[arg(long, value_name = "PROGRAM", value_hint = ValueHint::CommandName)]
    tool: Vec<OsString>,
    /// Look past the build folder's path, and temporary -I folders, in makefiles
    #[arg(long)]
    normalize_makefiles: bool,
    /// Write each part of the key with its digest, to compare two builds
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    key_log: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        ensure!(!context.json, "`memo run` has no report for --json: stdout is the command's");
        let folder = fs::read_dir(&self.folder)
            .and_then(|_| path::absolute(&self.folder))
            .with_context(|| format!("cannot use {} as the build folder", self.folder.display()))?;
        let cache = self.cache(&folder)?;
        let name = &self.command[0];
        let Some(program) = find_program(name, &folder) else {
            let is_for_a_shell = name.to_string_lossy().contains([' ', '=']);
            let advice = if is_for_a_shell { "; for a shell, write `-- sh -c '…'`" } else { "" };
            output::errors(&[format!("cannot find the program `{}`{advice}", name.display())]);
            return Ok(ExitCode::from(NOT_FOUND));
        };
        // The command runs inside the folder, so no relative word in it is the folder's path.
        let run = || cache.tool(name).run(&self.command, &folder, || self.build(&program, &folder));
        // Without --root, a root that is unusable must not stop the build.
        let outcome = match &context.root {
            Some(_) => memo::with_dir(context.root()?, run),
            None => run(),
        };
        if matches!(outcome, Ok(Outcome::Restored)) && io::stderr().is_terminal() {
            let _ = writeln!(io::stderr(), "memo: restored from the cache \"{}\"", self.cache);
        }
        Ok(match outcome {
            Ok(_) => ExitCode::SUCCESS,
            Err(Failure::Status(status)) => status.into(),
            #[cfg(unix)]
            Err(Failure::Interrupted) => signals::die_by_interrupt(),
        })
    }

    fn cache(&self, folder: &Path) -> Result<BuildCache> {
        check_cache_name(&self.cache)?;
        let mut cache =
            BuildCache::new(&self.cache).sources(&self.source)?.artifacts(&self.artifact)?;
        for name in &self.env {
            let is_name = !name.is_empty() && !name.contains('=');
            ensure!(is_name, "--env takes the name of a variable, with no `=` or value");
            cache = cache.env(name);
        }
        for tool in &self.tool {
            ensure!(
                find_program(tool, folder).is_some(),
                "cannot find the tool `{}`",
                tool.display()
            );
            cache = cache.tool(tool);
        }
        if self.normalize_makefiles {
            cache = cache.normalize_makefiles();
        }
        Ok(self.key_log.iter().fold(cache, BuildCache::key_log))
    }

    fn build(&self, program: &Path, folder: &Path) -> Result<(), Failure> {
        // A bare name is passed as it is, since some programs act on what they are called.
        let name = Path::new(&self.command[0]);
        let mut command =
            Command::new(if name.file_name() == Some(name.as_os_str()) { name } else { program });
        command.args(&self.command[1..]).current_dir(folder);
        if self.folder != Path::new(".") {
            // As `cd` would: makefiles read `$(PWD)`.
            command.env("PWD", fs::canonicalize(folder).as_deref().unwrap_or(folder));
        }
        run_to_end(&mut command).unwrap_or_else(|cause| {
            output::errors(&[format!("cannot start {}: {cause}", program.display())]);
            let is_missing = cause.kind() == ErrorKind::NotFound;
            Err(Failure::Status(if is_missing { NOT_FOUND } else { CANNOT_START }))
        })
    }
}

/// The outer error is that the command could not start.
fn run_to_end(command: &mut Command) -> io::Result<Result<(), Failure>> {
    #[cfg(not(unix))]
    let status = command.status()?;
    #[cfg(unix)]
    let status = match signals::run(command)? {
        ended if ended.is_by_keyboard => return Ok(Err(Failure::Interrupted)),
        signals::Ended { status, signal: Some(signal), .. } if status.success() => {
            return Ok(Err(Failure::Status(128 + signal as u8)));
        }
        ended => ended.status,
    };
    Ok(if status.success() { Ok(()) } else { Err(Failure::Status(exit_code(status))) })
}
