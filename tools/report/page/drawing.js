// What the timeline and the plots share.

// Text goes in only as text nodes, never as markup.
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const themeColor = name => getComputedStyle(document.body).getPropertyValue(`--${name}`);

// For the types that took longest, and the last for all the rest. Dark text is legible on each.
const palette = ["#6ea3f5", "#f5a35c", "#62c79a", "#ee8593", "#b59af0", "#e3c74f", "#5cc5d6", "#d597c9", "#a6adba"];
const colorNumberOf = type => Math.min(type, palette.length - 1);

function legendEntry(color, text) {
  const swatch = element("i");
  swatch.style.background = color;
  return element("li", swatch, text);
}

// Sizes and clears a canvas, and returns a context that counts in CSS pixels.
function freshContext(canvas, width, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

function strokeLine(context, color, fromX, fromY, toX, toY) {
  context.strokeStyle = color;
  context.beginPath();
  context.moveTo(fromX, fromY);
  context.lineTo(toX, toY);
  context.stroke();
}

// Pixels that are set one by one: a million calls of fillRect would take seconds.
class Raster {
  constructor(width, height) {
    this.width = width;
    this.height = height;
    this.image = new ImageData(width, height);
    this.pixels = new Uint32Array(this.image.data.buffer);
  }

  static ink(color, opacity = 1) {
    const channels = color.match(/\w\w/g).map(digits => parseInt(digits, 16));
    return new Uint32Array(new Uint8Array([...channels, 255 * opacity]).buffer)[0];
  }

  fill(ink, left, top, right, bottom) {
    for (let y = top; y < bottom; ++y) {
      for (let at = y * this.width + left, end = at + right - left; at < end; ++at) this.pixels[at] = ink;
    }
  }

  drawOn(context, x, y) {
    const sheet = new OffscreenCanvas(this.width, this.height);
    sheet.getContext("2d").putImageData(this.image, 0, 0);
    context.imageSmoothingEnabled = false;
    context.drawImage(sheet, x, y);
  }
}
