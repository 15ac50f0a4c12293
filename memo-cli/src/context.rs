//! The options that all commands share.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};
use memo::__private::admin::{self, Store};
use serde::Serialize;

use crate::output;

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Context {
    /// The cache root [default: $MEMO_DIR, else `memo` in the platform's cache folder]
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub root: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Context {
    /// The absolute path of the cache root, which need not exist.
    pub fn root(&self) -> Result<PathBuf> {
        Ok(admin::root(self.root.as_deref())?)
    }

    pub fn store(&self) -> Result<Store> {
        Ok(Store::open(&self.root()?)?)
    }

    /// Prints `report` as JSON, or else the lines that `text` makes for people.
    pub fn report(
        &self,
        report: &impl Serialize,
        text: impl FnOnce() -> Vec<String>,
    ) -> Result<()> {
        if self.json { output::json(report) } else { output::lines(text()) }
    }
}
