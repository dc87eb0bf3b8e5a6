#include "harness/job.hpp"
#include "harness/process.hpp"
#include "harness/sampling.hpp"

#include <nlohmann/json.hpp>

#include <span>

namespace bench {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(figure, variant, value, spread, samples, note, details, rival)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(outcome, state, reason, found, seconds)

namespace {

using batch = std::span<job* const>;

void meet(const channel& rival) {
  rival.send("ready");
  const std::optional<std::string> answer = rival.receive();
  if (answer != "ready") throw std::runtime_error("the other process stopped: " + answer.value_or("no reason given"));
}

outcome attempt(const job& each, const channel* rival) {
  setting given = each.given;
  if (rival != nullptr) given.meet_rival = [rival] { meet(*rival); };
  const stopwatch watch;
  try {
    figures found = each.entrant.measure(given);
    if (rival != nullptr) meet(*rival);
    return {status::measured, {}, std::move(found), watch.seconds()};
  } catch (const unavailable& absence) {
    return {status::missing, absence.what(), {}, watch.seconds()};
  } catch (const std::exception& error) {
    return {status::failed, error.what(), {}, watch.seconds()};
  }
}

// Stops at the first mishap, because a CUDA error spoils the rest of its process.
bool measure_and_tell(batch jobs, const channel& parent, const channel* rival) {
  for (const job* each : jobs) {
    const outcome result = attempt(*each, rival);
    parent.send(nlohmann::json(result).dump());
    if (result.state != status::measured) return false;
  }
  return true;
}

void contend(batch jobs, const channel& leader) {
  for (const job* each : jobs) {
    const outcome result = attempt(*each, &leader);
    if (result.state != status::measured) return leader.send(result.reason);
  }
}

void serve(batch jobs, const channel& parent) {
  restrict_to_cores(jobs.front()->given.threads);
  if (jobs.front()->line->where != venue::contended_gpu) {
    measure_and_tell(jobs, parent, nullptr);
    return;
  }
  child_process rival([&](const channel& leader) { contend(jobs, leader); });
  if (measure_and_tell(jobs, parent, &rival.link())) rival.wait();
}

// Gives results to the first job at least.
void run_in_child(batch jobs) {
  child_process child([&](const channel& parent) { serve(jobs, parent); }, jobs.front()->given.timeout_seconds);
  job* current = jobs.front();
  try {
    for (job* each : jobs) {
      current = each;
      const std::optional<std::string> answer = child.link().receive();
      if (!answer) throw std::runtime_error(child.wait());
      each->result = nlohmann::json::parse(*answer).get<outcome>();
      if (each->result.state != status::measured) break;
    }
    child.wait();
  } catch (const std::exception& error) {
    current->result = outcome{status::failed, error.what()};
  }
}

// Starting CUDA takes longer than most measurements, so one system's GPU rows share a process.
std::vector<job*> batch_led_by(job& first, std::vector<job>& jobs) {
  if (!first.line->on_gpu()) return {&first};
  std::vector<job*> together;
  for (job& each : jobs) {
    const bool alike = each.line->where == first.line->where && each.entrant.system == first.entrant.system;
    if (alike && each.pending()) together.push_back(&each);
  }
  return together;
}

void calibrate(job& peak, std::vector<job>& jobs) {
  run_in_child(std::vector{&peak});
  for (job& each : jobs) {
    if (!each.pending() || each.line != peak.line || each.given.threads != peak.given.threads) continue;
    if (peak.result.state == status::measured) {
      each.given.peak_round_ns = peak.result.found.front().value;
    } else {
      each.result = peak.result;
    }
  }
}

}  // namespace

void run_jobs(std::vector<job>& jobs) {
  const auto is_calibration = [](const job& each) { return each.entrant.system == calibration; };
  for (job& each : jobs) {
    if (is_calibration(each)) calibrate(each, jobs);
  }
  std::erase_if(jobs, is_calibration);

  for (job& each : jobs) {
    if (each.pending()) run_in_child(batch_led_by(each, jobs));
  }
}

}  // namespace bench
