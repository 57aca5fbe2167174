use std::collections::BTreeMap;
use std::sync::Arc;

use crate::host::{Cpu, Layout};
use crate::model::{CoreType, Scope, Settings, Subject};

/// One core, cache, socket or the like.
pub struct Unit {
    pub scope: Scope,
    pub subject: Arc<Subject>,
    /// All that ever belonged to it, so that its totals outlive a CPU going offline.
    pub cpus: Vec<u32>,
}

/// The units of all scopes. An index into `all` never changes.
#[derive(Default)]
pub struct Units {
    pub all: Vec<Unit>,
    by_subject: BTreeMap<(Scope, Arc<Subject>), usize>,
    by_cpu: Vec<Vec<usize>>,
}

impl Units {
    /// A CPU that is known already stays where it is.
    pub fn add(
        &mut self,
        cpu: &Cpu,
        core_type: Option<CoreType>,
        layout: &mut Layout,
        settings: &Settings,
    ) {
        if !self.of_cpu(cpu.id).is_empty() {
            return;
        }
        self.by_cpu.resize_with(self.by_cpu.len().max(cpu.id as usize + 1), Vec::new);
        for &scope in &settings.scopes {
            let subject = Arc::new(layout.subject(cpu, scope)).with_core_type(core_type);
            let unit = *self.by_subject.entry((scope, Arc::clone(&subject))).or_insert_with(|| {
                self.all.push(Unit { scope, subject, cpus: Vec::new() });
                self.all.len() - 1
            });
            self.all[unit].cpus.push(cpu.id);
            self.by_cpu[cpu.id as usize].push(unit);
        }
    }

    pub fn of_cpu(&self, cpu: u32) -> &[usize] {
        self.by_cpu.get(cpu as usize).map_or(&[], Vec::as_slice)
    }
}
