#include <algorithm>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "convert/explain/rules.h"
#include "convert/explain/shape_costs.h"

namespace xplainer::explain::below_roofline {
namespace {

// Good kernels reach 60% of the roofline or so, and costs are estimates. So an op is reported only
// if it is far below, or if its shapes show why it is slow.
constexpr double kSuspicious = 0.2;
constexpr double kSuspiciousIfUnaligned = 0.5;
// A shorter call cannot fill a device, however good its kernel is.
constexpr double kShortestCallMs = 0.05;
constexpr double kShortestUnalignedCallMs = 0.02;
constexpr size_t kMostFindings = 3;

constexpr Advice kLayoutAdvice = {
    .jax = "Keep activations channels-last (NHWC) and in one type throughout the network.",
    .tensorflow =
        "Use channels_last with the mixed_float16 policy, or channels_first in float32, throughout "
        "the network.",
    .pytorch =
        "Convert the model and its inputs with .to(memory_format=torch.channels_last), and keep "
        "one type from layer to layer.",
    .otherwise = "Keep activations channels-last and in one type throughout the network.",
};

std::string AdviceFor(const job::Job& job, const ShapeCost& cost) {
  const Setup setup(job);
  switch (cost.kind) {
    case KIND_ATTENTION:
      if (cost.shape->dtype() == "f32")
        return "Run attention in a 16-bit type, which its fast kernels need.";
      return absl::StrCat(
          setup.is_pytorch() ? "Try another backend with torch.nn.attention.sdpa_kernel"
                             : "Try another attention kernel",
          ", and a head width of 64 or 128. State a causal mask as such, not as a tensor.");
    case KIND_CONVOLUTION:
      return absl::StrCat(
          "Use a larger batch, and channel counts that are multiples of 64.",
          setup.is_pytorch()
              ? " torch.backends.cudnn.benchmark = True lets the library try its other kernels."
              : "");
    case KIND_MATMUL:
      return cost.bound() == "memory"
                 ? "One of its dimensions is small. Batch more rows into each product, or join "
                   "products that share an input."
                 : "Make its dimensions large multiples of 128, or batch small products together.";
    case KIND_INDEX:
      return "Gather or scatter whole contiguous rows, sort the indices, and avoid many updates of "
             "one row.";
    case KIND_REDUCTION:
    case KIND_NORM:
      return "Reduce along the last, contiguous dimension, over many rows at once.";
    default:
      return "Look for strided access, as after a transpose or with a small last dimension, and "
             "try another layout.";
  }
}

Finding SlowOp(const job::Job& job, const std::vector<ShapeLoss>& losses, bool is_unaligned) {
  Finding finding = FindingAcrossLayers(job, losses);
  std::vector<Place> shapes;
  shapes.reserve(losses.size());
  for (const ShapeLoss& loss : losses)
    shapes.push_back({loss.cost->Label(), loss.cost->work[0]->source(), loss.ms});
  SetPlaces(std::move(shapes), finding);
  const ShapeCost& worst = *std::ranges::max(losses, {}, &ShapeLoss::ms).cost;
  const double attained = *worst.roofline_ms() / (worst.time_ms - worst.adapting_ms);
  finding.facts.emplace_back("cause", is_unaligned ? "alignment" : "unknown");
  finding.facts.emplace_back("roofline_share", attained);
  finding.facts.emplace_back("bound_by", std::string(*worst.bound()));
  finding.summary = absl::StrFormat(
      "%s reaches %.1f%% of what the device's %s allows. The loss is the time above that roofline.",
      worst.Label(), 100 * attained, worst.bound() == "memory" ? "memory bandwidth" : "arithmetic");
  finding.advice = AdviceFor(job, worst);
  if (!is_unaligned) return finding;
  // Padding to a whole tile gains more than padding to 16 bytes, and costs little if it is long.
  const int64_t dimension = worst.shape->unaligned_dimension();
  const int64_t least = 16 / std::clamp(worst.shape->element_bytes(), 1, 16);
  const int64_t multiple = dimension >= 1024 ? 64 : least;
  finding.facts.emplace_back("dimension", dimension);
  absl::StrAppendFormat(
      &finding.summary,
      " Its dimension %d is no multiple of %d, which keeps it from the matrix units' fast kernels.",
      dimension, least);
  finding.advice =
      absl::StrFormat("Pad %d to %d, in the model's sizes or the vocabulary.", dimension,
                      static_cast<uint64_t>(dimension) + multiple - dimension % multiple);
  return finding;
}

// Another rule costs these.
bool IsInChains(const ShapeCost& cost) {
  double chained_ms = 0;
  for (const WorkTotal* op : cost.work)
    chained_ms += PsToMs(op->time_ps()) * op->details().chained_share();
  return chained_ms > cost.time_ms / 2;
}

void FindSlowOps(const job::Job& job, const std::vector<ShapeCost>& costs, Findings& findings) {
  const std::vector<const ShapeCost*> attention = WrittenOutAttention(costs);
  const absl::flat_hash_set<const ShapeCost*> in_attention(attention.begin(), attention.end());
  const bool on_gpu = Setup(job).on_gpu();
  std::map<std::pair<std::string_view, bool>, std::vector<ShapeLoss>> by_op;
  for (const ShapeCost& cost : costs) {
    const WorkTotal& largest = *cost.work[0];
    // Slow precision and an unfused optimizer have rules of their own too.
    if (!cost.roofline_ms() || largest.part() != PART_COMPUTE ||
        largest.matrix_precision() > WorkTotal::TF32 || cost.kind == KIND_OPTIMIZER ||
        cost.rated_ms > cost.time_ms || in_attention.contains(&cost) || IsInChains(cost)) {
      continue;
    }
    const bool is_unaligned = on_gpu && cost.shape->unaligned_dimension() > 0;
    const double own_ms = cost.time_ms - cost.adapting_ms;
    if (own_ms < cost.calls * (is_unaligned ? kShortestUnalignedCallMs : kShortestCallMs) ||
        *cost.roofline_ms() >= own_ms * (is_unaligned ? kSuspiciousIfUnaligned : kSuspicious)) {
      continue;
    }
    // Attention is one op, forward and backward.
    by_op[{cost.kind == KIND_ATTENTION ? "attention" : cost.op, is_unaligned}].push_back(
        {&cost, Share(own_ms - *cost.roofline_ms(), job.lead().delays.steps_size())});
  }
  Findings found;
  for (const auto& [key, losses] : by_op) {
    if (IsWorthFasterKernels(job, losses)) found.push_back(SlowOp(job, losses, key.second));
  }
  std::ranges::stable_sort(found, std::greater(), &Finding::lost_ms_per_step);
  found.resize(std::min(found.size(), kMostFindings));
  findings.insert(findings.end(), found.begin(), found.end());
}

// A convolution's roofline has no room for transposes and casts, so all their time is above it.
void FindLayoutChanges(const job::Job& job, const std::vector<ShapeCost>& costs,
                       Findings& findings) {
  std::vector<ShapeLoss> losses;
  double convolving_ms = 0;
  for (const ShapeCost& cost : costs) {
    if (cost.kind == KIND_CONVOLUTION) convolving_ms += cost.time_ms - cost.adapting_ms;
    if (cost.adapting_ms > 0)
      losses.push_back({&cost, Share(cost.adapting_ms, job.lead().delays.steps_size())});
  }
  if (convolving_ms <= 0 || Setup(job).on_cpu() || !IsWorthFasterKernels(job, losses)) return;
  Finding finding = FindingAcrossLayers(job, losses, "transposes and casts around convolutions");
  const std::vector<const WorkTotal*>& work =
      std::ranges::max(losses, {}, &ShapeLoss::ms).cost->work;
  const WorkTotal& largest = **std::ranges::find_if(
      work, [](const WorkTotal* op) { return op->details().adapts_convolution(); });
  const Finding at_largest = FindingAt(0, job, largest);
  finding.look_at = at_largest.look_at;
  finding.facts = at_largest.facts;
  finding.facts.emplace_back("cause", "layout");
  finding.summary =
      absl::StrCat("Kernels such as ", largest.kernel().empty() ? largest.name() : largest.kernel(),
                   " only transpose or cast the tensors of convolutions, which themselves take ",
                   FormatMs(Share(convolving_ms, job.lead().delays.steps_size())), " a step.");
  finding.advice = kLayoutAdvice.For(job);
  if (const Setup setup(job); setup.is_pytorch() && setup.is_amd)
    finding.advice += " Also set PYTORCH_MIOPEN_SUGGEST_NHWC=1.";
  findings.push_back(std::move(finding));
}

void FindBelowRoofline(const job::Job& job, Findings& findings) {
  const std::vector<ShapeCost> costs = ShapeCosts(job.lead());
  FindSlowOps(job, costs, findings);
  FindLayoutChanges(job, costs, findings);
}

const RegisteredRule kRule({.kind = "below_roofline", .find = FindBelowRoofline});

}  // namespace
}  // namespace xplainer::explain::below_roofline
