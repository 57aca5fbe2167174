//! The labels of a CPU in each scope.

use std::collections::BTreeMap;

use super::{Cpu, Topology};
use crate::model::{Scope, Seat, Subject};

/// Names the socket, cache or core of a CPU as `perf stat` does, and keeps the names across hotplug.
#[derive(Clone, Debug)]
pub struct Layout {
    cache_level: Option<u8>,
    /// By CPU and level. perf names a cache after its lowest online CPU, which hotplug can change.
    cache_ids: BTreeMap<(u32, u8), i32>,
    /// The cluster in which each socket, die and core was first seen.
    first_clusters: BTreeMap<[i32; 3], i32>,
    /// If core ids repeat from the start, all cores carry their cluster.
    core_ids_repeat: bool,
}

impl Layout {
    /// Without a `cache_level`, each CPU belongs to its last cache.
    pub fn new(topology: &Topology, cache_level: Option<u8>) -> Self {
        let mut layout = Self {
            cache_level,
            cache_ids: BTreeMap::new(),
            first_clusters: BTreeMap::new(),
            core_ids_repeat: false,
        };
        for cpu in &topology.cpus {
            layout.cache(cpu);
            layout.core_ids_repeat |= layout.repeats_a_core_id(cpu);
        }
        layout
    }

    pub fn subject(&mut self, cpu: &Cpu, scope: Scope) -> Subject {
        let (socket, die) = (("socket", cpu.socket), ("die", cpu.die));
        let ids = match scope {
            Scope::Host | Scope::Cgroup => vec![],
            Scope::Socket => vec![socket],
            Scope::Die => vec![socket, die],
            Scope::Numa => vec![("numa_node", cpu.numa_node)],
            Scope::Cache => {
                let (level, id) = self.cache(cpu);
                vec![socket, die, ("cache_level", level.into()), ("cache_id", id)]
            }
            Scope::Core if self.core_ids_repeat || self.repeats_a_core_id(cpu) => {
                vec![socket, die, ("core", cpu.core), ("cpu_cluster", cpu.cluster)]
            }
            Scope::Core => vec![socket, die, ("core", cpu.core)],
            Scope::Cpu => vec![("cpu", cpu.id as i32)],
        };
        let labels = ids.into_iter().map(|(name, id)| (name, id.to_string())).collect();
        Subject { labels, since: None }
    }

    /// Every core, by socket and then by cache.
    pub fn seats(&mut self, topology: &Topology) -> Vec<Seat> {
        let mut cores = BTreeMap::<_, Vec<&Cpu>>::new();
        for cpu in &topology.cpus {
            cores
                .entry((cpu.socket, cpu.die, self.cache(cpu).1, cpu.core_key()))
                .or_default()
                .push(cpu);
        }
        let seat = |cpus: Vec<&Cpu>| {
            let [socket, cache, core] = [Scope::Socket, Scope::Cache, Scope::Core]
                .map(|scope| self.subject(cpus[0], scope));
            Seat { socket, cache, core, cpus: cpus.iter().map(|cpu| cpu.id).collect() }
        };
        cores.into_values().map(seat).collect()
    }

    /// The level and id of the CPU's cache. The id is -1 if it has none at the chosen level.
    pub fn cache(&mut self, cpu: &Cpu) -> (u8, i32) {
        let mut backwards = cpu.caches.iter().rev();
        // Of two caches at one level perf takes the later if asked for it, else the earlier.
        let cache = match self.cache_level {
            Some(level) => backwards.find(|cache| cache.level == level),
            None => backwards.max_by_key(|cache| cache.level),
        };
        let Some(cache) = cache else { return (self.cache_level.unwrap_or(0), -1) };
        let mut members = [cpu.id].into_iter().chain(cache.shared_by.iter());
        let known = members.find_map(|member| self.cache_ids.get(&(member, cache.level)).copied());
        let id = known.unwrap_or(cache.shared_by.first().unwrap_or(cpu.id) as i32);
        self.cache_ids.insert((cpu.id, cache.level), id);
        (cache.level, id)
    }

    fn repeats_a_core_id(&mut self, cpu: &Cpu) -> bool {
        let key = [cpu.socket, cpu.die, cpu.core];
        *self.first_clusters.entry(key).or_insert(cpu.cluster) != cpu.cluster
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Cache;

    fn cpu(id: u32, l3: &str) -> Cpu {
        let l2 = Cache { level: 2, shared_by: [id].into_iter().collect() };
        let l3 = Cache { level: 3, shared_by: l3.parse().unwrap() };
        Cpu { id, socket: 1, core: id as i32, caches: vec![l2, l3], ..Cpu::default() }
    }

    fn labels(layout: &mut Layout, cpu: &Cpu, scope: Scope) -> String {
        let labels = layout.subject(cpu, scope).labels;
        labels.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(",")
    }

    #[test]
    fn gives_the_labels_of_each_scope() {
        let cpu = Cpu { die: 2, core: 4, numa_node: 3, ..cpu(9, "8-15") };
        let mut layout = Layout::new(&Topology { cpus: vec![cpu.clone()] }, None);
        for (scope, expected) in [
            (Scope::Host, ""),
            (Scope::Socket, "socket=1"),
            (Scope::Die, "socket=1,die=2"),
            (Scope::Numa, "numa_node=3"),
            (Scope::Cache, "socket=1,die=2,cache_level=3,cache_id=8"),
            (Scope::Core, "socket=1,die=2,core=4"),
            (Scope::Cpu, "cpu=9"),
        ] {
            assert_eq!(labels(&mut layout, &cpu, scope), expected);
        }
    }

    #[test]
    fn any_cache_level_can_be_chosen() {
        let cache = |level, cpu| Layout::new(&Topology::default(), level).cache(&cpu);
        assert_eq!(cache(Some(2), cpu(9, "8-15")), (2, 9));
        assert_eq!(cache(Some(4), cpu(9, "8-15")), (4, -1));
        assert_eq!(cache(None, cpu(9, "")), (3, 9));
        assert_eq!(cache(None, Cpu::default()), (0, -1));
    }

    #[test]
    fn a_cache_keeps_its_id_across_hotplug() {
        let mut layout = Layout::new(&Topology { cpus: vec![cpu(1, "1-2"), cpu(2, "1-2")] }, None);
        assert_eq!(layout.cache(&cpu(2, "2")), (3, 1), "its lowest CPU left");
        assert_eq!(layout.cache(&cpu(0, "0,2")), (3, 1), "a lower CPU arrived");
        assert_eq!(layout.cache(&cpu(5, "4-5")), (3, 4), "another cache arrived");
    }

    #[test]
    fn the_cluster_appears_only_where_core_ids_repeat() {
        let first = Cpu { cluster: 1, ..Cpu::default() };
        let second = Cpu { id: 1, cluster: 2, ..Cpu::default() };
        let mut both = Layout::new(&Topology { cpus: vec![first.clone(), second.clone()] }, None);
        assert_eq!(labels(&mut both, &first, Scope::Core), "socket=0,die=0,core=0,cpu_cluster=1");

        let mut late = Layout::new(&Topology { cpus: vec![first.clone()] }, None);
        assert_eq!(labels(&mut late, &second, Scope::Core), "socket=0,die=0,core=0,cpu_cluster=2");
        assert_eq!(labels(&mut late, &first, Scope::Core), "socket=0,die=0,core=0");
    }
}
