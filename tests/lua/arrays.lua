local test, check = ...
local tandem = require "tandem"

test("an array starts as zeros or as a list, and is indexed from 1", function(rt)
  check.equal(rt:array("double", 2):list(), {0, 0})
  check.equal(rt:array("bool", {true, false}):list(), {true, false})
  local x = rt:array("int", {1, -2, 3})
  x[3] = 7
  check.equal({#x, x:type(), x:memory(), x[1], x[3], x[0] == nil, x[4] == nil}, {3, "int32_t", "shared", 1, 7, true, true})
end)

test("a slice shares its elements, and keeps them alive", function(rt)
  local x = rt:array("float", {1, 2, 3, 4})
  local middle = x:slice(2, 2)
  middle[1] = 9
  check.equal(x:list(), {1, 9, 3, 4})
  x = nil
  collectgarbage()
  check.equal(middle:list(), {9, 3})
end)

test("records are stored by column", function(rt)
  local points = rt:array("{float x, uint8_t size}", {{x = 0.5, size = 1}, {x = 1.5, size = 2}})
  points[1] = {x = 4, size = 5}
  check.equal(points.columns.size:list(), {5, 2})
  check.equal({points:size(), points[2], points[3] == nil}, {2, {x = 1.5, size = 2}, true})
  check.equal(points:slice(1, 1):list(), {{x = 4, size = 5}})
end)

test("a device array is reached only by copies", function(rt)
  local hidden, shown = rt:array("long", {5, 6}, "device"), rt:array("long", 2)
  check.refused("device memory", function() return hidden[1] end)
  rt:copy(hidden, shown)
  check.equal({shown[2], hidden:list()}, {6, {5, 6}})
end)

test("a mistake with an array is an error at the caller's line", function(rt)
  local x = rt:array("uint8_t", 3)
  local line = debug.getinfo(1, "l").currentline + 1
  check.refused(("arrays.lua:%d: the index must be from 1 to 3, not 4"):format(line), function() x[4] = 1 end)
  check.refused("a number that uint8_t holds, not 256", function() x[1] = 256 end)
  check.refused("outside an array of 3", x.slice, x, 0, 1)
  check.refused("outside an array of 3", x.slice, x, 2, 3)
  check.refused('"flaot" is not a type', rt.array, rt, "flaot", 1)
  check.refused("the size must be a whole number", rt.array, rt, "float", -1)
  check.refused("no room", rt.array, rt, "double", 2 ^ 62)
  check.refused("one of shared, device, cached", rt.array, rt, "float", 1, "gpu")
  check.refused('element 2 of the list must be a number that int32_t holds, not "2"', rt.array, rt, "int", {1, "2"})
  check.refused('field "y" of element 1', rt.array, rt, "{int x, int y}", {{x = 1}})
  check.refused("one type and size", rt.copy, rt, x, rt:array("int8_t", 3))
  check.refused('no option "thread"', tandem.runtime, {thread = 1})
end)
