-- Runs the tests of this folder on the device that TANDEM_TEST_DEVICE names.
local here = arg[0]:match("^(.*)/") or "."
package.path = here .. "/../../examples/circles/lua/?.lua;" .. package.path
local tandem = require "tandem"

local device = os.getenv("TANDEM_TEST_DEVICE") or "sim"
local has_device, why_not = pcall(tandem.runtime, {devices = device})
if not has_device then
  print("skipped: " .. why_not)
  os.exit((device == "cuda" or device == "hsa") and 77 or 1)
end

local check = {device = device, where = device == "none" and tandem.anywhere or tandem.on_gpu}

local function show(value)
  if type(value) ~= "table" then return type(value) == "number" and ("%.17g"):format(value) or tostring(value) end
  local parts = {}
  for key, each in pairs(value) do parts[#parts + 1] = key .. "=" .. show(each) end
  table.sort(parts)
  return "{" .. table.concat(parts, ", ") .. "}"
end

function check.equal(found, expected)
  if show(found) ~= show(expected) then error(("found %s, expected %s"):format(show(found), show(expected)), 2) end
end

-- Returns the whole message.
function check.refused(part, action, ...)
  local succeeded, message = pcall(action, ...)
  if succeeded or not message:find(part, 1, true) then
    error(("expected an error with %q, found %s"):format(part, succeeded and "none" or message), 2)
  end
  return message
end

local passed, failed = 0, 0

local function test(promise, body)
  local succeeded, trace = xpcall(body, debug.traceback, tandem.runtime({threads = 2, devices = device}))
  if succeeded then passed = passed + 1 else failed = failed + 1 end
  if not succeeded then print(("FAILED: %s\n%s\n"):format(promise, trace)) end
  collectgarbage()
end

for _, name in ipairs({"arrays", "calls", "circles"}) do assert(loadfile(here .. "/" .. name .. ".lua"))(test, check) end
print(("%d passed and %d failed on %s"):format(passed, failed, device))
os.exit(failed == 0 and 0 or 1, true)
