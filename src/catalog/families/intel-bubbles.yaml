# Topdown level 1 before Ice Lake. With SMT, sysfs makes the total and the recovery bubbles half of
# a count over both threads.
when_sysfs_has: [core/topdown-total-slots]

events:
  topdown-total-slots: topdown-total-slots
  topdown-slots-issued: topdown-slots-issued
  topdown-slots-retired: topdown-slots-retired
  topdown-fetch-bubbles: topdown-fetch-bubbles
  topdown-recovery-bubbles: topdown-recovery-bubbles

whole_core: topdown-total-slots
together:
  - [topdown-slots-issued, topdown-slots-retired, topdown-total-slots]
  - [topdown-fetch-bubbles, topdown-recovery-bubbles]

topdown:
  retiring: topdown-slots-retired
  frontend_bound: topdown-fetch-bubbles
  bad_speculation: topdown-slots-issued - topdown-slots-retired + topdown-recovery-bubbles
  backend_bound: topdown-total-slots - retiring - frontend_bound - bad_speculation
