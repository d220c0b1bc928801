-- For wrk: counts the answers whose status is not 200 or whose body is not the script's argument.
local threads = {}
local expected
bad = 0

function setup(thread) table.insert(threads, thread) end

function init(args) expected = args[1] end

function response(status, headers, body)
  if status ~= 200 or body ~= expected then bad = bad + 1 end
end

function done(summary, latency)
  local errors = summary.errors
  local wrong = errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do wrong = wrong + thread:get("bad") end
  print(("latency p50 %d us, p99 %d us"):format(latency:percentile(50), latency:percentile(99)))
  print(("checked %d %f"):format(wrong, summary.requests * 1e6 / summary.duration))
end
