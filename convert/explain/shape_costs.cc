#include "convert/explain/shape_costs.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "convert/explain/like_layers.h"
#include "convert/explain/scope_paths.h"
#include "xspace/vocabulary/op_names.h"
#include "xspace/vocabulary/work_kinds.h"

namespace xplainer::explain {
namespace {

using Figure = std::optional<double>;

// Where the shape does not fix it, as for copies, it is the mean of the calls.
Figure PerCall(const ShapeCost& cost, bool (WorkTotal::*has)() const,
               double (WorkTotal::*total)() const) {
  Figure sum;
  for (const WorkTotal* op : cost.work) {
    if ((op->*has)()) sum = sum.value_or(0) + (op->*total)();
  }
  return sum && cost.calls > 0 ? Figure(*sum / cost.calls) : std::nullopt;
}

void HoldAgainstPeaks(const Hardware& hardware, ShapeCost& cost) {
  const OpShape& shape = *cost.shape;
  cost.flops_per_call =
      shape.has_flops() ? shape.flops() : PerCall(cost, &WorkTotal::has_flops, &WorkTotal::flops);
  cost.bytes_per_call =
      shape.has_bytes() ? shape.bytes() : PerCall(cost, &WorkTotal::has_bytes, &WorkTotal::bytes);
  if (cost.crosses_host_link || cost.calls <= 0 || hardware.peak_gflops_per_s() <= 0 ||
      hardware.peak_hbm_gb_per_s() <= 0)
    return;
  if (cost.flops_per_call) {
    const double weight = shape.flops_weight() > 0 ? shape.flops_weight() : 1;
    cost.compute_ms =
        cost.calls * *cost.flops_per_call * weight / hardware.peak_gflops_per_s() / 1e6;
  }
  if (cost.bytes_per_call) {
    const double bytes =
        shape.has_main_memory_bytes() ? shape.main_memory_bytes() : *cost.bytes_per_call;
    cost.memory_ms = cost.calls * bytes / hardware.peak_hbm_gb_per_s() / 1e6;
  }
}

// A batch of matrices, whichever way round they lie.
struct Matrices {
  double elements = 0;
  int64_t shorter = 0;
  int64_t longer = 0;

  static Matrices Of(double batch, int64_t rows, int64_t columns) {
    return {batch * static_cast<double>(rows) * static_cast<double>(columns),
            std::min(rows, columns), std::max(rows, columns)};
  }
  // The shape's largest tensor.
  static Matrices Of(const OpShape& shape) {
    const auto& dims = shape.dimensions();
    if (dims.size() < 3) return {};
    double batch = 1;
    for (int axis = 0; axis < dims.size() - 2; ++axis) batch *= static_cast<double>(dims[axis]);
    return Of(batch, dims[dims.size() - 2], dims[dims.size() - 1]);
  }

  auto operator<=>(const Matrices&) const = default;
};

// Fused kernels take heads up to this width, and gain little on shorter sequences.
constexpr int64_t kWidestHead = 256;
constexpr int64_t kShortestSequence = 128;

Matrices ScoresMadeBy(const OpShape::Product& product) {
  if (product.batch() < 2 || product.k() > kWidestHead) return {};
  return Matrices::Of(static_cast<double>(product.batch()), product.m(), product.n());
}

Matrices ScoresUsedBy(const OpShape::Product& product) {
  if (product.batch() < 2 || std::min(product.m(), product.n()) > kWidestHead) return {};
  return Matrices::Of(static_cast<double>(product.batch()), std::max(product.m(), product.n()),
                      product.k());
}

}  // namespace

Figure ShapeCost::tflops() const {
  return flops_per_call && rated_ms > 0 ? Figure(calls * *flops_per_call / rated_ms / 1e9)
                                        : std::nullopt;
}

Figure ShapeCost::gb_per_s() const {
  return bytes_per_call && rated_ms > 0 ? Figure(calls * *bytes_per_call / rated_ms / 1e6)
                                        : std::nullopt;
}

Figure ShapeCost::roofline_ms() const {
  // Each kind needs the figure that usually bounds it.
  const bool needs_flops = vocabulary::IsMatrixKind(kind) || kind == KIND_OTHER;
  if (!(needs_flops ? compute_ms : memory_ms)) return std::nullopt;
  const double ms = std::max(compute_ms.value_or(0), memory_ms.value_or(0));
  return ms > 0 ? Figure(ms) : std::nullopt;
}

Figure ShapeCost::efficiency() const {
  return roofline_ms() && rated_ms > 0 ? Figure(*roofline_ms() / rated_ms) : std::nullopt;
}

Figure ShapeCost::above_roofline_ms() const {
  return roofline_ms() ? Figure(std::max(time_ms - *roofline_ms(), 0.0)) : std::nullopt;
}

std::optional<std::string_view> ShapeCost::bound() const {
  if (crosses_host_link) return "host link";
  if (!roofline_ms()) return std::nullopt;
  return compute_ms > memory_ms ? "compute" : "memory";
}

std::string ShapeCost::Label() const {
  std::string label(op);
  for (const std::string* part : {&shape->shapes(), &shape->dtype(), &shape->layout()}) {
    if (!part->empty()) absl::StrAppend(&label, " ", *part);
  }
  return label;
}

std::vector<ShapeCost> ShapeCosts(const job::HostRun& run) {
  std::vector<ShapeCost> costs;
  absl::flat_hash_map<std::tuple<const OpShape*, std::string_view, KindOfWork>, size_t> positions;
  for (const WorkTotal& op : run.delays.work()) {
    if (!op.has_kind() || op.kind() == KIND_COLLECTIVE) continue;
    const WorkDetails& details = op.details();
    const OpShape* shape =
        details.has_shape() ? &run.delays.shapes(details.shape()) : &OpShape::default_instance();
    const bool crosses_host_link = op.part() == PART_COPY;
    const std::string& name = details.has_shape() ? shape->op()
                              : crosses_host_link ? op.name()
                                                  : op.op();
    const auto [entry, added] = positions.try_emplace({shape, name, op.kind()}, costs.size());
    if (added)
      costs.push_back(
          {.kind = op.kind(), .op = name, .shape = shape, .crosses_host_link = crosses_host_link});
    ShapeCost& cost = costs[entry->second];
    cost.work.push_back(&op);
    cost.calls += details.calls_each() * static_cast<double>(op.occurrences());
    cost.time_ms += PsToMs(op.time_ps());
    cost.rated_ms += std::max(PsToMs(op.time_ps()), PsToMs(details.in_flight_ps()) *
                                                        static_cast<double>(op.occurrences()));
    if (details.adapts_convolution()) cost.adapting_ms += PsToMs(op.time_ps());
  }
  for (ShapeCost& cost : costs) {
    cost.calls = std::round(cost.calls);
    std::ranges::stable_sort(cost.work, std::greater(), &WorkTotal::time_ps);
    HoldAgainstPeaks(run.host->hardware(), cost);
  }
  std::ranges::stable_sort(costs, std::greater(), [](const ShapeCost& cost) {
    return std::pair(cost.above_roofline_ms(), cost.time_ms);
  });
  return costs;
}

std::vector<ShapeCost> CostliestShapes(const job::HostRun& run, size_t most) {
  std::vector<ShapeCost> costs = ShapeCosts(run);
  std::erase_if(costs, [](const ShapeCost& cost) {
    return cost.shape->shapes().empty() && !cost.bytes_per_call;
  });
  std::ranges::stable_sort(costs, std::greater(), &ShapeCost::time_ms);
  costs.resize(std::min(costs.size(), most));
  return costs;
}

std::vector<const ShapeCost*> WrittenOutAttention(std::span<const ShapeCost> costs) {
  std::set<Matrices> made;
  std::set<Matrices> used;
  for (const ShapeCost& cost : costs) {
    if (cost.kind != KIND_MATMUL) continue;
    made.insert(ScoresMadeBy(cost.shape->product()));
    used.insert(ScoresUsedBy(cost.shape->product()));
  }
  std::set<Matrices> scores;
  for (const ShapeCost& cost : costs) {
    const Matrices matrices = Matrices::Of(*cost.shape);
    if (cost.shape->is_softmax() && matrices.shorter >= kShortestSequence &&
        made.contains(matrices) && used.contains(matrices)) {
      scores.insert(matrices);
    }
  }
  std::vector<const ShapeCost*> attention;
  for (const ShapeCost& cost : costs) {
    const OpShape& shape = *cost.shape;
    const bool belongs =
        cost.kind == KIND_MATMUL
            ? scores.contains(ScoresMadeBy(shape.product())) ||
                  scores.contains(ScoresUsedBy(shape.product()))
            : !vocabulary::IsMatrixKind(cost.kind) && scores.contains(Matrices::Of(shape));
    if (belongs) attention.push_back(&cost);
  }
  return attention;
}

Finding FindingAcrossLayers(const job::Job& job, std::span<const ShapeLoss> losses,
                            std::string_view what) {
  const LikeLayers like(job.lead().delays);
  ScopeTimes lost_in_scope;
  double lost_ms = 0;
  std::vector<Edit::Gain> gains;
  for (const ShapeLoss& loss : losses) {
    lost_ms += loss.ms;
    for (const WorkTotal* op : loss.cost->work) {
      gains.push_back({op, loss.ms * Share(PsToMs(op->time_ps()), loss.cost->time_ms)});
      lost_in_scope[like.Fold(op->scope())] += gains.back().ms_per_step;
    }
  }
  const ShapeCost& worst = *std::ranges::max(losses, {}, &ShapeLoss::ms).cost;
  const WorkTotal& largest = *worst.work[0];
  const std::string scope = ScopeWithNearlyAll(lost_in_scope, like.Fold(largest.scope()));
  const bool is_one_instruction = losses.size() == 1 && worst.work.size() == 1 &&
                                  largest.name() != largest.kernel() &&
                                  job.lead().delays.framework() != HostDelays::PYTORCH;
  if (what.empty()) what = is_one_instruction ? largest.name() : worst.op;
  Finding finding = FindingAt(lost_ms, job, largest);
  finding.where = NameInScope(vocabulary::PathEnd(scope), what);
  finding.fix = {"these ops lose all of the estimated time", {Edit::SpeedUp(job, gains)}};
  if (!worst.shape->shapes().empty()) finding.facts.emplace_back("shapes", worst.shape->shapes());
  return finding;
}

void SetPlaces(std::vector<Place> places, Finding& finding) {
  constexpr size_t kMostPlaces = 8;
  if (places.size() < 2) return;
  std::ranges::stable_sort(places, std::greater(), &Place::ms);
  while (places.size() > kMostPlaces) {
    places.end()[-2] = {.where = "other places", .ms = places.end()[-2].ms + places.back().ms};
    places.pop_back();
  }
  finding.places = std::move(places);
}

bool IsWorthFasterKernels(const job::Job& job, std::span<const ShapeLoss> losses) {
  constexpr double kLeastShare = 0.05;
  double lost_ms = 0;
  for (const ShapeLoss& loss : losses) lost_ms += loss.ms;
  // They gain nothing where the device then only waits longer for the next launch.
  return !losses.empty() && lost_ms >= kLeastShare * job.step_ms() &&
         job.PartMs(PART_LAUNCH) <= job.PartMs(PART_COMPUTE);
}

}  // namespace xplainer::explain
