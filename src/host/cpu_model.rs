use crate::model::vocabulary;

vocabulary! {
    #[derive(Default)]
    pub enum Vendor {
        Intel,
        Amd,
        Arm,
        #[default]
        Other,
    }
}

/// On Arm, `family` is the implementer, `model` the part, and `stepping` variant × 16 + revision.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuModel {
    pub vendor: Vendor,
    pub family: u32,
    pub model: u32,
    pub stepping: u32,
    pub name: String,
}
