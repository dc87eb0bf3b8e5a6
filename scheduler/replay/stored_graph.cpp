#include "scheduler/replay/stored_graph.hpp"

#include <fmt/format.h>

namespace tandem::detail {

namespace {

// Pollers of two nodes then seldom share a sector of the GPU's cache.
constexpr std::size_t batch_counter_words = 4;

// Every offset has been checked against the block's end by the time that it is used.
std::uint32_t narrow(std::size_t offset) { return static_cast<std::uint32_t>(offset); }

std::size_t take_next(std::size_t& end, std::size_t bytes, std::size_t alignment = gpu::args_alignment) {
  const std::size_t at = gpu::round_up(end, alignment);
  end = at + bytes;
  return at;
}

unsigned items_of(const device_node& node) { return std::max(node.shares, 1U); }

// The most items that have the same distance from the region's start.
std::size_t widest_level(const std::vector<device_node>& nodes) {
  std::vector<std::size_t> depths(nodes.size()), widths(nodes.size() + 1);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (const std::size_t earlier : nodes[i].earlier) depths[i] = std::max(depths[i], depths[earlier] + 1);
    widths[depths[i]] += items_of(nodes[i]);
  }
  return std::ranges::max(widths);
}

}  // namespace

stored_graph::stored_graph(const std::deque<region>& regions, std::size_t variable_bytes, cached_places cached,
                           gpu_queue& queue, address_space& memory)
    : end_(sizeof(gpu::graph_state) + variable_bytes), cached_(std::move(cached)) {
  for (const region& each : regions) add_region(each, device_nodes_of(each, queue), end_);
  regions_.back().is_last = true;
  const std::size_t counter_words = std::ranges::max(regions_, {}, &gpu::graph_region::counter_words).counter_words;
  counters_at_ = take_next(end_, counter_words * sizeof(gpu::word), gpu::line_bytes);
  place_image();
  if (end_ > UINT32_MAX || regions_.size() > gpu::graph_ticket::most_regions) {
    throw error(
        fmt::format("a graph for the GPU may take 4 GiB and have {} stretches between branches; record it in parts",
                    gpu::graph_ticket::most_regions));
  }
  block_ = own_on_device(memory, end_);
  image_ = own_shared(memory, end_ - image_at_, gpu::line_bytes);
  write_descriptors();
  write_payloads(nullptr);
}

void stored_graph::add_region(const region& recorded, std::vector<device_node> nodes, std::size_t& partials_end) {
  // While one level runs, the workers for the next can be waiting already.
  useful_workers_ = narrow(std::clamp<std::size_t>(2 * widest_level(nodes), useful_workers_, gpu::most_workers));
  gpu::graph_region& added = regions_.emplace_back();
  std::size_t counters_end = 0;
  for (device_node& each : nodes) {
    stored_node& stored = nodes_.emplace_back(stored_node{std::move(each)});
    stored.counter = stored.is_grid()
                         ? take_next(counters_end, gpu::node_laps_word + stored.shares, gpu::node_laps_word)
                         : take_next(counters_end, batch_counter_words, batch_counter_words);
    if (stored.partial_bytes != 0) stored.partials_at = take_next(partials_end, stored.partial_bytes, gpu::line_bytes);
    added.items += items_of(stored);
    added.sink_count += stored.is_sink ? 1U : 0U;
    added.tasks += narrow(stored.plan.entries().size());
  }
  first_nodes_.push_back(nodes_.size());
  added.counter_words = narrow(counters_end);
  added.condition_at = recorded.condition ? narrow(sizeof(gpu::graph_state) + recorded.condition->offset) : 0;
  added.next[0] = static_cast<std::uint16_t>(recorded.next);
  added.next[1] = static_cast<std::uint16_t>(recorded.next_if_true);
  added.has_laps = recorded.has_laps();
}

void stored_graph::place_image() {
  image_at_ = take_next(end_, regions_.size() * sizeof(gpu::graph_region), gpu::line_bytes);
  for (gpu::graph_region& each : regions_) {
    each.items_at = narrow(take_next(end_, each.items * sizeof(gpu::graph_item)));
    each.sinks_at = narrow(take_next(end_, each.sink_count * sizeof(gpu::graph_wait)));
  }
  for (stored_node& each : nodes_) {
    each.waits_at = take_next(end_, (each.earlier.size() + each.in_last_lap.size()) * sizeof(gpu::graph_wait));
    each.payload_at = take_next(end_, each.plan.encoded_bytes());
  }
  take_next(end_, 0);
}

void stored_graph::write_descriptors() {
  std::ranges::copy(regions_, in_image<gpu::graph_region>(image_at_));
  for (std::size_t index = 0; index < regions_.size(); ++index) {
    const std::size_t first = first_nodes_[index];
    auto* items = in_image<gpu::graph_item>(regions_[index].items_at);
    auto* sinks = in_image<gpu::graph_wait>(regions_[index].sinks_at);
    for (std::size_t i = first; i < first_nodes_[index + 1]; ++i) {
      const stored_node& node = nodes_[i];
      auto* waits = in_image<gpu::graph_wait>(node.waits_at);
      for (const std::size_t earlier : node.earlier) *waits++ = {narrow(nodes_[first + earlier].counter), 0};
      for (const std::size_t earlier : node.in_last_lap) *waits++ = {narrow(nodes_[first + earlier].counter), 1};
      if (node.is_sink) *sinks++ = {narrow(node.counter), 1};

      // A grid's header takes the place of its one step's.
      const std::size_t header = node.is_grid() ? sizeof(gpu::step) : 0;
      gpu::graph_item item{};
      if (node.is_grid()) item.grid = node.plan.as_grid(node.folds);
      item.node = narrow(i);
      item.payload_at = narrow(node.payload_at + header);
      item.payload_bytes = narrow(node.plan.encoded_bytes() - header);
      item.waits_at = narrow(node.waits_at);
      item.wait_count = narrow(node.earlier.size() + node.in_last_lap.size());
      item.counter = narrow(node.counter);
      item.partials_at = narrow(node.partials_at);
      item.shares = static_cast<std::uint16_t>(items_of(node));
      item.steps = static_cast<std::uint16_t>(node.plan.steps());
      item.is_ordered = node.is_grid() && node.plan.entries().front().task->kind->gpu->grid->is_ordered;
      item.decides = node.decides;
      for (; item.share < item.shares; ++item.share) *items++ = item;
    }
  }
}

void stored_graph::write_payloads(const device_cache* cache) noexcept {
  for (stored_node& each : nodes_)
    each.plan.encode(in_image<unsigned char>(each.payload_at), {cache, nullptr, block() + sizeof(gpu::graph_state)});
}

gpu::graph_args stored_graph::prepare(const device_cache* cache, bool is_next) noexcept {
  if (cached_.have_moved(cache)) {
    if (!is_next) return {};
    cached_.update(cache);
    write_payloads(cache);
    ++version_;
  }
  gpu::graph_args args{};
  args.block = block();
  args.image = image_.get();
  args.version = version_;
  args.counters_at = narrow(counters_at_);
  args.image_at = narrow(image_at_);
  args.image_bytes = narrow(end_ - image_at_);
  return args;
}

const task_record& stored_graph::task_at(gpu::failure_place place) const {
  return nodes_[place.node].plan.task_at(place.step, place.thread);
}

}  // namespace tandem::detail
