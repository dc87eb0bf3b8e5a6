local test, check = ...
local renderer = require "renderer"

-- One circle after another over one pixel, in Lua alone.
local function blend(scene, x, y)
  local colour, order = {red = 0, green = 0, blue = 0}, 0
  for index, circle in ipairs(scene) do
    if (x + 0.5 - circle.x) ^ 2 + (y + 0.5 - circle.y) ^ 2 <= circle.radius ^ 2 then
      for channel, old in pairs(colour) do colour[channel] = (old + circle[channel]) / 2 end
      order = (order % 256 * 2 ^ 24 + order * 403 + index) % 2 ^ 32 -- times 2^24 + 403, within a double's bits
    end
  end
  return colour, order
end

test("the renderer blends the same circles in the same order as a plain loop", function(rt)
  local side = 50
  for _, count in ipairs({0, 333}) do
    local scene, picture = renderer.random_scene(count, side), rt:array(renderer.pixel, side * side)
    renderer.new(rt, check.where, count, side)(rt:array(renderer.circle, scene, "cached"), picture)
    for i, pixel in ipairs(picture:list()) do
      local colour, order = blend(scene, (i - 1) % side, math.floor((i - 1) / side))
      check.equal(pixel.order, order)
      for channel, shift in pairs({red = 65536, green = 256, blue = 1}) do
        assert(math.abs(math.floor(pixel.colour / shift) % 256 + 0.5 - 255 * colour[channel]) < 0.501)
      end
    end
  end
end)
