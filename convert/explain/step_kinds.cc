#include "convert/explain/step_kinds.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "convert/job/step_subsets.h"
#include "xspace/vocabulary/step_names.h"

namespace xplainer::explain {
namespace {

double TotalMsOf(const StepList& steps) {
  double total_ms = 0;
  for (const StepWindow* step : steps) total_ms += PsToMs(step->duration_ps());
  return total_ms;
}

using SizeOfStep = std::optional<int64_t> (*)(const StepWindow&);

std::optional<int64_t> BatchSizeOf(const StepWindow& step) {
  return step.has_batch_size() ? std::optional(step.batch_size()) : std::nullopt;
}

std::optional<int64_t> TokensOf(const StepWindow& step) {
  return step.has_tokens() ? std::optional(step.tokens()) : std::nullopt;
}

std::optional<int64_t> ContextLengthOf(const StepWindow& step) {
  const StepDetails& details = step.details();
  if (!details.has_context_tokens() || details.decoding_requests() == 0) return std::nullopt;
  return details.context_tokens() / details.decoding_requests();
}

std::optional<int64_t> ContextClassOf(const StepWindow& step) {
  const std::optional<int64_t> length = ContextLengthOf(step);
  return length ? std::optional<int64_t>(std::bit_floor<uint64_t>(*length)) : std::nullopt;
}

std::optional<double> MeanSize(const StepList& steps, SizeOfStep size_of) {
  double total = 0;
  for (const StepWindow* step : steps) {
    const std::optional<int64_t> size = size_of(*step);
    if (!size) return std::nullopt;
    total += static_cast<double>(*size);
  }
  return Share(total, steps.size());
}

std::vector<KindOfSteps::OfSize> FiguresBySize(const StepList& steps, SizeOfStep size_of) {
  std::map<int64_t, StepList> by_size;
  for (const StepWindow* step : steps) {
    if (const std::optional<int64_t> size = size_of(*step)) by_size[*size].push_back(step);
  }
  std::vector<KindOfSteps::OfSize> rows;
  rows.reserve(by_size.size());
  for (const auto& [size, of_size] : by_size) rows.push_back({size, StepFigures(of_size)});
  return rows;
}

// The first step of a capture has none before it.
std::optional<KindOfSteps::Gap> GapBefore(const StepList& steps, const HostDelays& delays) {
  KindOfSteps::Gap gap;
  int count = 0;
  std::map<int, int64_t> by_delay_ps;
  for (const StepWindow* step : steps) {
    if (!step->details().has_gap_ps()) continue;
    ++count;
    gap.mean_ms += PsToMs(step->details().gap_ps());
    gap.longest_ms = std::max(gap.longest_ms, PsToMs(step->details().gap_ps()));
    for (const StepPlace& place : step->details().places()) {
      if (place.in_gap_ps() > 0) AddSaturating(by_delay_ps[place.delay()], place.in_gap_ps());
    }
  }
  if (count == 0) return std::nullopt;
  gap.mean_ms /= count;
  if (by_delay_ps.empty()) return gap;
  const auto largest =
      std::ranges::max_element(by_delay_ps, {}, [](const auto& entry) { return entry.second; });
  gap.where = delays.delays(largest->first).where();
  gap.source = delays.delays(largest->first).source();
  return gap;
}

bool ServesModel(const StepWindow& step) {
  return step.has_batch_size() || step.kind() == vocabulary::kPrefill ||
         step.kind() == vocabulary::kDecode;
}

}  // namespace

std::vector<StepList> StepsByKind(const job::HostRun& run) {
  std::map<std::string_view, StepList> by_name;
  for (const StepWindow& step : run.delays.steps()) by_name[job::KindOf(step)].push_back(&step);
  std::multimap<double, StepList, std::greater<>> by_time;
  for (auto& [name, steps] : by_name) {
    const double total_ms = TotalMsOf(steps);
    by_time.emplace(total_ms, std::move(steps));
  }
  std::vector<StepList> kinds;
  kinds.reserve(by_time.size());
  for (auto& [total_ms, steps] : by_time) kinds.push_back(std::move(steps));
  return kinds;
}

double QuantileOf(std::span<const double> ascending, double share) {
  if (ascending.empty()) return 0;
  const double position = share * static_cast<double>(ascending.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(ascending[below], ascending[std::min(below + 1, ascending.size() - 1)],
                   position - static_cast<double>(below));
}

StepFigures::StepFigures(const StepList& steps)
    : count(static_cast<int>(steps.size())),
      mean_ms(TotalMsOf(steps) / count),
      batch_size(MeanSize(steps, BatchSizeOf)),
      tokens(MeanSize(steps, TokensOf)),
      context_length(MeanSize(steps, ContextLengthOf)) {
  std::vector<double> times_ms;
  for (const StepWindow* step : steps) {
    times_ms.push_back(PsToMs(step->duration_ps()));
    for (int part = 0; part < StepPart_ARRAYSIZE; ++part) {
      part_ms[part] += job::PartMs(*step, static_cast<StepPart>(part)) / count;
    }
  }
  std::ranges::sort(times_ms);
  median_ms = QuantileOf(times_ms, 0.5);
  p99_ms = QuantileOf(times_ms, 0.99);
  if (tokens) tokens_per_s = Share(1e3 * *tokens, mean_ms);
}

std::vector<KindOfSteps> KindsOfSteps(const job::Job& job) {
  const HostDelays& delays = job.lead().delays;
  std::vector<KindOfSteps> kinds;
  for (const StepList& steps : StepsByKind(job.lead())) {
    KindOfSteps kind = {.name = std::string(job::KindOf(*steps[0])),
                        .figures = StepFigures(steps),
                        .utilization = Utilization(job.lead(), steps),
                        .share = Share(TotalMsOf(steps), job.step_ms() * delays.steps_size()),
                        .serves_model = ServesModel(*steps[0]),
                        .gap = GapBefore(steps, delays)};
    if (kind.name == vocabulary::kDecode) {
      kind.by_batch_size = FiguresBySize(steps, BatchSizeOf);
      kind.by_context_length = FiguresBySize(steps, ContextClassOf);
      const auto missed = std::ranges::count(
          steps, 0, [](const StepWindow* step) { return step->details().graph_launches(); });
      if (missed < std::ssize(steps)) kind.missed_graph = missed;
    }
    kinds.push_back(std::move(kind));
  }
  return kinds;
}

}  // namespace xplainer::explain
