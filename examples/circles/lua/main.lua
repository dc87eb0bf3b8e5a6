-- lua main.lua [CIRCLES [SIZE [OUT.ppm]]]
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local tandem, renderer = require "tandem", require "renderer"

local function count_from(text, usual, least, most)
  local count = tonumber(text or usual)
  if count and count % 1 == 0 and count >= least and count <= most then return count end
  io.stderr:write(("%q is not a whole number from %d to %d\n"):format(text, least, most),
                  "usage: main.lua [CIRCLES [SIZE [OUT.ppm]]]\n")
  os.exit(2)
end

local count, side = count_from(arg[1], 100000, 0, 1000000), count_from(arg[2], 800, 1, 3200)
local output = arg[3] or "circles.ppm"
local file = assert(io.open(output, "wb"))

local rt = tandem.runtime()
local scene = rt:array(renderer.circle, renderer.random_scene(count, side), "cached")
local picture = rt:array(renderer.pixel, side * side)
renderer.new(rt, tandem.anywhere, count, side)(scene, picture)

local bytes = {}
for i, colour in ipairs(picture.columns.colour:list()) do
  bytes[i] = string.char(math.floor(colour / 65536), math.floor(colour / 256) % 256, colour % 256)
end
assert(file:write(("P6 %d %d 255\n"):format(side, side), table.concat(bytes)))
assert(file:close())
print("Wrote " .. output)
