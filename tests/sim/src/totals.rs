//! What truly happens on a CPU: the oracle of the tests.

use std::ops::{Index, IndexMut};

use uarch_exporter::model::{Category, Detail, Level};

/// Something that truly happens on a CPU, whether or not it is counted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    Seconds,
    /// Seconds while not halted.
    Unhalted,
    Cycles,
    Instructions,
    Branches,
    BranchMisses,
    ContextSwitches,
    Migrations,
    PageFaults,
    Stores,
    SmtSlots,
    Slots(Detail),
    Loads(Level),
}

const FIRST_SLOTS: usize = 11;
const FIRST_LOADS: usize = FIRST_SLOTS + Detail::COUNT;

impl Quantity {
    #[inline]
    fn position(self) -> usize {
        match self {
            Self::Seconds => 0,
            Self::Cycles => 1,
            Self::Instructions => 2,
            Self::Branches => 3,
            Self::BranchMisses => 4,
            Self::ContextSwitches => 5,
            Self::Migrations => 6,
            Self::PageFaults => 7,
            Self::Stores => 8,
            Self::SmtSlots => 9,
            Self::Unhalted => 10,
            Self::Slots(detail) => FIRST_SLOTS + detail as usize,
            Self::Loads(level) => FIRST_LOADS + level as usize,
        }
    }

    /// The slots that make up a level 1 category.
    pub(crate) fn slots_of(category: Category) -> impl Iterator<Item = Self> {
        let details = Detail::ALL.iter().filter(move |detail| detail.category() == category);
        let smt = (category == Category::SmtContention).then_some(Self::SmtSlots);
        details.map(|&detail| Self::Slots(detail)).chain(smt)
    }
}

/// An amount of each [`Quantity`].
#[derive(Clone, Debug, PartialEq)]
pub struct Totals([f64; FIRST_LOADS + Level::COUNT]);

impl Default for Totals {
    fn default() -> Self {
        Self([0.0; _])
    }
}

impl Totals {
    pub fn add_scaled(&mut self, other: &Self, factor: f64) {
        for (mine, theirs) in self.0.iter_mut().zip(&other.0) {
            *mine += theirs * factor;
        }
    }

    pub fn since(mut self, earlier: &Self) -> Self {
        self.add_scaled(earlier, -1.0);
        self
    }

    pub fn slots(&self, category: Category) -> f64 {
        Quantity::slots_of(category).map(|quantity| self[quantity]).sum()
    }

    pub fn slot_share(&self, category: Category) -> f64 {
        self.slots(category) / Category::ALL.iter().map(|&any| self.slots(any)).sum::<f64>()
    }
}

impl Index<Quantity> for Totals {
    type Output = f64;

    #[inline]
    fn index(&self, quantity: Quantity) -> &f64 {
        &self.0[quantity.position()]
    }
}

impl IndexMut<Quantity> for Totals {
    fn index_mut(&mut self, quantity: Quantity) -> &mut f64 {
        &mut self.0[quantity.position()]
    }
}
