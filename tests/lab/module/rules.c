// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Which events a PMU accepts, and which of them fit its counters together. */
#include "model.h"

static bool is_slots(struct perf_event *e) { return has(model_of(e), METRICS) && code_of(e) == SLOTS; }

static bool is_metric(struct perf_event *e)
{
	u64 c = code_of(e);

	return has(model_of(e), METRICS) && !(c & 0xff) && c >= TD_FIRST && c <= TD_LAST;
}

static bool is_core(struct model *m) { return !has(m, IBS) && !has(m, UNCORE) && !has(m, MSR); }

static enum counter counter_for(struct counters *c, struct perf_event *e)
{
	struct model *m = model_of(e);
	bool has_fixed = has(m, INTEL) && is_core(m);

	if (is_metric(e) || has(m, MSR))
		return NO_COUNTER;
	if (is_slots(e))
		return FIXED_SLOTS;
	if (has_fixed && code_of(e) == CYCLES && !c->used[FIXED_CYCLES])
		return FIXED_CYCLES;
	if (has_fixed && code_of(e) == INSNS && !c->used[FIXED_INSNS])
		return FIXED_INSNS;
	return has(m, LOW_COUNTERS) && (code_of(e) & 0xf0) == 0xd0 ? LOW : GENERAL;
}

/*
 * Returns the kind of counter taken, or -1 if none is free. Intel's driver moves events
 * between counters until all fit, so their numbers decide and their order does not.
 */
static int take_counter(struct counters *c, struct perf_event *e, int general)
{
	enum counter kind = counter_for(c, e);

	if (kind == FIXED_SLOTS && c->used[kind])
		return -1;
	if ((kind == GENERAL || kind == LOW) && c->used[GENERAL] + c->used[LOW] >= general)
		return -1;
	if (kind == LOW && c->used[LOW] == 4)
		return -1;
	c->used[kind]++;
	return kind;
}

/* Drivers try a group on an empty PMU. AMD's uncore driver does not try at all. */
static bool group_fits(struct perf_event *e)
{
	struct perf_event *leader = e->group_leader, *s;
	struct model *m = model_of(e);
	struct counters empty = {};

	if (has(m, UNCORE) && has(m, AMD))
		return true;
	if (leader != e) {
		if (leader->pmu == e->pmu)
			take_counter(&empty, leader, m->counters);
		for_each_sibling_event(s, leader)
			if (s->pmu == e->pmu)
				take_counter(&empty, s, m->counters);
	}
	return take_counter(&empty, e, m->counters) >= 0;
}

static int check_core_event(struct perf_event *e)
{
	struct perf_event *leader = e->group_leader;
	struct model *m = model_of(e);

	if (e->attr.precise_ip && has(m, AMD))
		return -EOPNOTSUPP;
	if (is_metric(e) && (is_sampling_event(e) || leader->pmu != e->pmu || !is_slots(leader)))
		return -EINVAL;
	if (has(m, NEEDS_AUX) && code_of(e) == LOADS && (e->attr.sample_type & PERF_SAMPLE_DATA_SRC) &&
	    (leader->pmu != e->pmu || code_of(leader) != LOADS_AUX))
		return -ENODATA;
	return 0;
}

int model_init(struct perf_event *e)
{
	struct model *m = model_of(e);
	int err;

	if (e->attr.type == PERF_TYPE_HARDWARE ? !is_core(m) || !code_of(e) : e->attr.type != e->pmu->type)
		return -ENOENT;
	if (e->cpu >= 0 && !unit_of(m, e->cpu))
		return -ENOENT;
	if (has_branch_stack(e))
		return -EOPNOTSUPP;
	if ((has(m, UNCORE) || has(m, MSR)) && is_sampling_event(e))
		return -EINVAL;
	if (has(m, UNCORE)) {
		if (e->cpu < 0)
			return -EINVAL;
		/* any CPU of a unit reaches the same counters */
		e->cpu = unit_of(m, e->cpu)->owner;
		if (e->cpu >= nr_cpu_ids)
			return -ENODEV;
	}
	err = is_core(m) ? check_core_event(e) : 0;
	if (err)
		return err;
	if (!group_fits(e))
		return -EINVAL;
	init_timer(e);
	return 0;
}

int model_add(struct perf_event *e, int flags)
{
	struct model *m = model_of(e);

	if (!unit_of(m, smp_processor_id()))
		return -ENOENT;
	state_of(e)->counter = take_counter(this_cpu_ptr(m->in_use), e, m->counters - held[m - models]);
	if (state_of(e)->counter < 0)
		return -EAGAIN;
	if (!has(m, UNCORE) && !has(m, MSR))
		programmed++;
	e->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
	if (flags & PERF_EF_START)
		model_start(e, 0);
	perf_event_update_userpage(e);
	return 0;
}

void model_del(struct perf_event *e, int flags)
{
	model_stop(e, PERF_EF_UPDATE);
	hrtimer_try_to_cancel(&e->hw.hrtimer);
	this_cpu_ptr(model_of(e)->in_use)->used[state_of(e)->counter]--;
	perf_event_update_userpage(e);
}
