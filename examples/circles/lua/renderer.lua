-- Blends translucent circles in order, through a flat grid as Terracuda does.
--
-- Each column and each row of cells has a bit for every circle, set if the circle reaches into it. A pixel then tries
-- only the circles that are set in both its column and its row, and meets them in the scene's order.
local tandem = require "tandem"

local renderer = {
  circle = "{float x, float y, float radius, float red, float green, float blue}",
  -- `order` is a hash of all the circles that cover a pixel, since only the last few show in its colour.
  pixel = "{uint32_t colour, uint32_t order}",
}

local cell = 16 -- pixels across

local helpers = ("constexpr unsigned cell = %d;"):format(cell) .. [[
  TANDEM_FN unsigned lowest_bit(uint32_t bits) {
#if defined(__CUDA_ARCH__)
    return __ffs(bits) - 1;
#else
    return __builtin_ctz(bits);
#endif
  }
  TANDEM_FN uint32_t level(float twice) { return static_cast<uint32_t>(127.5F * twice); }
]]

-- One word of one band, which is a column or a row of cells.
local sift = tandem.kernel("unsigned words, in<float> centres, in<float> radii, out<uint32_t> bands", [[
  const unsigned first = unsigned(i) % words * 32;
  const float middle = (unsigned(i) / words + 0.5F) * cell;
  uint32_t bits = 0;
  for (unsigned k = 0; k < 32 && first + k < centres.size(); ++k) {
    if (fabsf(centres[first + k] - middle) <= radii[first + k] + cell / 2) bits |= 1U << k;
  }
  bands[i] = bits;
]], {name = "sift", helpers = helpers})

-- One pixel. They are taken cell by cell, so that neighbours try the same circles.
local shade = tandem.kernel(([[
  unsigned side, unsigned words, in<uint32_t> columns, in<uint32_t> rows, in<%s> scene, out<%s> picture
]]):format(renderer.circle, renderer.pixel), [[
  const unsigned cells = (side + cell - 1) / cell, which = unsigned(i) / (cell * cell);
  const unsigned x = which % cells * cell + unsigned(i) % cell, y = which / cells * cell + unsigned(i) / cell % cell;
  if (x >= side || y >= side) return;

  const auto column = columns.slice(x / cell * words, words), row = rows.slice(y / cell * words, words);
  float red = 0, green = 0, blue = 0;  // twice the colour
  uint32_t order = 0;
  for (size_t word = 0; word < words; ++word) {
    for (uint32_t bits = column[word] & row[word]; bits != 0; bits &= bits - 1) {
      const unsigned k = unsigned(word) * 32 + lowest_bit(bits);
      const auto over = scene[k];
      const float across = x + 0.5F - over.x, down = y + 0.5F - over.y;
      if (across * across + down * down > over.radius * over.radius) continue;
      red = 0.5F * red + over.red;
      green = 0.5F * green + over.green;
      blue = 0.5F * blue + over.blue;
      order = order * 16777619U + k + 1;
    }
  }
  picture[y * side + x].colour = level(red) << 16 | level(green) << 8 | level(blue);
  picture[y * side + x].order = order;
]], {name = "shade", helpers = helpers})

-- Terracuda's large scene. Lengths are whole quarters of a pixel, so every processor decides coverage alike.
function renderer.random_scene(count, side)
  local seed = 1
  local function random()
    seed = seed * 16807 % 2147483647
    return seed / 2147483647
  end
  local function quarters(share) return math.floor(4 * side * share + 0.5) / 4 end
  local scene = {}
  for i = 1, count do
    scene[i] = {x = quarters(random()), y = quarters(random()), radius = quarters(0.02 + 0.06 * random()),
                red = random(), green = random(), blue = random()}
  end
  return scene
end

-- Returns a function that starts drawing a scene of `count` circles into a picture, and returns at once.
function renderer.new(rt, where, count, side)
  local cells, words = math.ceil(side / cell), math.ceil(count / 32)
  local memory = where == tandem.on_gpu and "device" or "cached"
  local columns, rows = rt:array("uint32_t", cells * words, memory), rt:array("uint32_t", cells * words, memory)
  return function(scene, picture)
    rt:for_each(where, #columns, sift, words, scene.columns.x, scene.columns.radius, columns)
    rt:for_each(where, #rows, sift, words, scene.columns.y, scene.columns.radius, rows)
    return rt:for_each(where, (cells * cell) ^ 2, shade,
                       {side = side, words = words, columns = columns, rows = rows, scene = scene, picture = picture})
  end
end

return renderer
