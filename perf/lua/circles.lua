-- The Lua renderer against the same algorithm in C++, on the GPU, from host memory to host memory:
--   build/bin/tandem-grid-circles | lua perf/lua/circles.lua
package.path = arg[0]:gsub("[^/]*$", "../../examples/circles/lua/?.lua;", 1) .. package.path
local tandem, renderer = require "tandem", require "renderer"

-- Reading to the end also waits until the peer has left the GPU.
local peer_ms, peer_digest = io.read("*a"):match("^(%S+) (%d+)")
assert(peer_ms, "tandem-grid-circles printed no figures")

local count, side, frames = 100000, 800, 101
local rt = tandem.runtime()
local scene = rt:array(renderer.circle, renderer.random_scene(count, side), "cached")
local picture = rt:array(renderer.pixel, side * side)
local render = renderer.new(rt, tandem.on_gpu, count, side)

local times = {}
for frame = 1, frames do
  local begun = tandem.seconds()
  render(scene, picture):get()
  rt:wait(scene) -- which drops the GPU's copy, so that every frame sends it
  times[frame] = 1000 * (tandem.seconds() - begun)
end

local digest, orders = 0, picture.columns.order:list()
for i, colour in ipairs(picture.columns.colour:list()) do digest = (digest * 31 + colour + orders[i]) % 2147483647 end
assert(digest == tonumber(peer_digest), "the picture differs from the peer's")

table.sort(times)
local ms = times[math.ceil(frames / 2)]
print(("%s: Lua %.3f ms, C++ %.3f ms, ratio %.3f"):format(rt:devices()[1], ms, peer_ms, peer_ms / ms))
