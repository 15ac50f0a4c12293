//! The commands. The doc comment on each one's options is its help.

mod adopt;
mod cat;
mod clear;
mod completions;
mod dir;
mod gc;
mod graph;
mod ls;
mod pull;
mod push;
mod rm;
mod run;
mod show;
mod verify;
mod why;

use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::context::Context;

#[derive(Subcommand)]
pub enum Command {
    Ls(ls::Ls),
    Show(show::Show),
    Cat(cat::Cat),
    Why(why::Why),
    Adopt(adopt::Adopt),
    Graph(graph::Graph),
    Gc(gc::Gc),
    Verify(verify::Verify),
    Rm(rm::Rm),
    Clear(clear::Clear),
    Run(run::Run),
    Push(push::Push),
    Pull(pull::Pull),
    Dir(dir::Dir),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Ls(command) => command.run(context),
            Self::Show(command) => command.run(context),
            Self::Cat(command) => command.run(context),
            Self::Why(command) => command.run(context),
            Self::Adopt(command) => command.run(context),
            Self::Graph(command) => command.run(context),
            Self::Gc(command) => command.run(context),
            Self::Verify(command) => command.run(context),
            Self::Rm(command) => command.run(context),
            Self::Clear(command) => command.run(context),
            Self::Run(command) => command.run(context),
            Self::Push(command) => command.run(context),
            Self::Pull(command) => command.run(context),
            Self::Dir(command) => command.run(context),
            Self::Completions(command) => command.run(),
        }
    }
}
