//! How an item's crate is built: its edition, and the values of its conditions.

use super::{BuildInput, SummaryBuilder};
use crate::fingerprint::syntax::condition::{
    features, is_build_wide, is_custom, is_valid_in_cfg_macro,
};
use crate::fingerprint::syntax::token::{Token, display};

impl SummaryBuilder<'_> {
    /// An edition decides what the same text means: `array.into_iter()`, captures, drop order.
    pub(super) fn edition(&mut self) {
        let package = self.program.krate(self.item.krate).package.as_ref();
        let edition = package.and_then(|package| package.field("edition")).unwrap_or("2015");
        self.meanings.insert(format!("edition {edition}"));
    }

    pub(super) fn condition(&mut self, predicate: &[Token]) {
        let krate = self.item.krate;
        let is_ours = self.program.is_in_current_package(krate);
        if (is_ours || is_build_wide(predicate)) && is_valid_in_cfg_macro(predicate) {
            self.summary.facts.insert(BuildInput::Condition(display(predicate)));
        }
        // The compiler evaluates `cfg` only for the current package. For any other, the inputs that
        // decide the predicate count instead.
        let Some(package) = self.program.krate(krate).package.clone().filter(|_| !is_ours) else {
            return;
        };
        for feature in features(predicate) {
            let state = self.program.project.feature(&package, &feature);
            self.fact(format!("feature {feature} of {}", package.name), state.to_owned());
            self.summary.features.insert((package.name.clone(), feature.to_string()));
        }
        if !self.has_build_script && is_custom(predicate) {
            self.build_script();
        }
    }
}
