-- For wrk: asks for the names svc/1 to svc/COUNT in a scattered order, and prints the rate, the
-- 99th percentile in milliseconds and the number of failures.
local requests, count, at = {}, 0, 0

function init(args)
  count = tonumber(args[1])
  for i = 1, count do
    requests[i] = wrk.format("GET", "/v1/resolve?name=svc/" .. (i * 7919 % count + 1))
  end
end

function request()
  at = at % count + 1
  return requests[at]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format("result %f %f %d", summary.requests / summary.duration * 1e6,
    latency:percentile(99) / 1e3, errors.status + errors.connect + errors.read + errors.timeout))
end
