# Topdown level 1 from Intel's metrics register, as on the large cores since Ice Lake.
when_sysfs_has: [core/slots, core/topdown-retiring]

events:
  slots: slots
  topdown-retiring: topdown-retiring
  topdown-bad-spec: topdown-bad-spec
  topdown-fe-bound: topdown-fe-bound
  topdown-be-bound: topdown-be-bound

fixed: [slots, topdown-retiring, topdown-bad-spec, topdown-fe-bound, topdown-be-bound]
witnesses: [slots, topdown-retiring]

values:
  # The four are rounded to 1/255 of the slots, so they need not add up to `slots`.
  level1: topdown-retiring + topdown-bad-spec + topdown-fe-bound + topdown-be-bound

topdown:
  retiring: slots * topdown-retiring / level1
  frontend_bound: slots * topdown-fe-bound / level1
  backend_bound: slots * topdown-be-bound / level1
  bad_speculation: slots - retiring - frontend_bound - backend_bound
