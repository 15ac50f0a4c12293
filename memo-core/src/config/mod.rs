//! The settings of the process, and the scopes that override them.

pub(crate) mod parse;
pub(crate) mod remote;
pub(crate) mod scope;

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

use crate::{Error, report, runtime::clock::Time};
use scope::Mode;

/// The bound on a root's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cap {
    Bytes(u64),
    Unlimited,
}

/// The settings of the process. Without one, memo reads the `MEMO_*` variables at first use.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// memo::Config::from_env()?.dir(folder.path()).max_size(10 << 30).install()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a Config does nothing until it is installed"]
pub struct Config {
    pub(crate) dir: Option<PathBuf>,
    pub(crate) mode: Mode,
    pub(crate) cap: Option<Cap>,
    /// `Duration::MAX` keeps everything, build artifacts too.
    pub(crate) retention: Option<Duration>,
    pub(crate) skip_percent: f64,
    pub(crate) verify_percent: f64,
    pub(crate) remote: Option<remote::Address>,
    /// What `refresh` takes for the start of the process.
    pub(crate) began: Time,
}

/// `memo` in the platform's cache folder.
pub(crate) fn default_root() -> Result<PathBuf, Error> {
    use etcetera::BaseStrategy;
    let platform = etcetera::base_strategy::choose_native_strategy().map_err(|cause| {
        Error::new(format_args!("cannot find a cache folder ({cause}); set MEMO_DIR"))
    })?;
    parse::root(&platform.cache_dir().join("memo"))
}

static INSTALLED: OnceLock<Config> = OnceLock::new();

impl Config {
    /// Reads the `MEMO_*` variables.
    ///
    /// # Errors
    /// Names the first variable whose value is not understood, and what it takes.
    pub fn from_env() -> Result<Self, Error> {
        let mut errors = Vec::new();
        let config = Self::read(&mut errors);
        errors.extend(report::Level::from_env().err());
        errors.into_iter().next().map_or(Ok(config), Err)
    }

    /// Sets the cache root, in place of `MEMO_DIR`.
    pub fn dir(mut self, path: impl AsRef<Path>) -> Self {
        self.dir = Some(path.as_ref().into());
        self
    }

    /// Sets the cap on the root's size, in place of `MEMO_MAX_SIZE`.
    pub fn max_size(mut self, bytes: u64) -> Self {
        self.cap = Some(Cap::Bytes(bytes));
        self
    }

    /// Makes these the settings of the process.
    ///
    /// # Errors
    /// If a persistent cache has been used or a `Config` installed already, if the root is an
    /// empty path, or if the cap is zero.
    pub fn install(mut self) -> Result<(), Error> {
        if self.cap == Some(Cap::Bytes(0)) {
            return Err(Error::new("max_size is 0, which would evict everything"));
        }
        self.dir = self.dir.as_deref().map(parse::root).transpose()?;
        INSTALLED.set(self).map_err(|_| {
            Error::new("memo is already configured: install a Config once, before the first use")
        })
    }

    pub(crate) fn current() -> &'static Self {
        let mut errors = Vec::new();
        let config = INSTALLED.get_or_init(|| Self::read(&mut errors));
        // Outside the initializer, because a tracing subscriber may itself use memo.
        errors.iter().for_each(report::warn_of_setting);
        config
    }

    /// The configured root, else the default one.
    pub(crate) fn root(&self) -> Result<PathBuf, Error> {
        self.dir.clone().map_or_else(default_root, Ok)
    }

    fn read(errors: &mut Vec<Error>) -> Self {
        fn kept<T>(read: Result<Option<T>, Error>, errors: &mut Vec<Error>) -> Option<T> {
            read.map_err(|error| errors.push(error)).ok().flatten()
        }
        use parse::variable;
        Self {
            dir: kept(parse::root_variable("MEMO_DIR"), errors),
            mode: kept(variable("MEMO_MODE", parse::mode), errors).unwrap_or_default(),
            cap: kept(variable("MEMO_MAX_SIZE", parse::cap), errors),
            retention: kept(variable("MEMO_RETENTION", parse::retention), errors),
            skip_percent: kept(variable("MEMO_SKIP_PERCENT", parse::percent), errors)
                .unwrap_or(0.0),
            verify_percent: kept(variable("MEMO_VERIFY_PERCENT", parse::percent), errors)
                .unwrap_or(0.0),
            remote: kept(remote::Address::from_env(), errors),
            began: Time::now(),
        }
    }
}
