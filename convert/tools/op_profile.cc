#include <algorithm>

#include "absl/strings/str_cat.h"
#include "convert/emit/json_writer.h"
#include "convert/tools/common/op_views.h"
#include "convert/xprof/op_tree.h"
#include "xspace/hlo/backend_config.h"

namespace xplainer::tools::op_profile {
namespace {

using Kind = xprof::OpNode::Kind;
using Figure = std::optional<double>;

constexpr std::string_view kLimitParam = "op_profile_limit";

struct Grouping {
  xprof::OpGrouping levels;
  std::string_view name;
  std::string_view key;
};
constexpr Grouping kGroupings[] = {{xprof::OpGrouping::kProgram, "program", "byProgram"},
                                   {xprof::OpGrouping::kCategory, "category", "byCategory"},
                                   {xprof::OpGrouping::kProvenance, "provenance", "byProvenance"}};

// What a kernel's author attached for the profiler, in the op's frontend attributes.
std::string KernelMetadata(std::string_view expression) {
  constexpr std::string_view kAttribute = "kernel_metadata=";
  const size_t start = expression.find(kAttribute);
  if (start == std::string_view::npos) return "";
  const hlo::JsonConfig attribute(expression.substr(start + kAttribute.size()));
  const std::string_view nested = attribute.Text("/xprof_metadata");
  return nested.empty() ? attribute.Json("/xprof_metadata") : hlo::JsonConfig(nested).Json("");
}

class TreeWriter {
 public:
  TreeWriter(const xprof::CompilerOps& ops, size_t most_children, emit::JsonWriter& json)
      : ops_(ops), most_children_(most_children), json_(json) {}

  void WriteRoot(const xprof::OpNode& tree, std::string_view name, bool with_idle) {
    Op idle_op;
    idle_op.set_category("IDLE");
    const xprof::OpNode idle = {.kind = Kind::kOp,
                                .name = "IDLE",
                                .op = &idle_op,
                                .work = {.flops = 0, .model_flops = 0, .bytes = 0},
                                .time_ps = static_cast<double>(ops_.idle_ps)};
    xprof::OpNode root = {.name = std::string(name),
                          .work = tree.children.empty() ? idle.work : tree.work,
                          .time_ps = with_idle ? ops_.total_ps() : tree.time_ps,
                          .normalized_time_ps = tree.normalized_time_ps};
    root_ps_ = root.work.time_ps = root.time_ps;

    std::vector<const xprof::OpNode*> children = Children(tree);
    if (with_idle && ops_.hardware.type() != Hardware::CPU_ONLY) {
      if (children.empty()) return Write(idle, {});
      const auto is_shorter = [&](const xprof::OpNode* child) {
        return child->time_ps < idle.time_ps;
      };
      children.insert(std::ranges::find_if(children, is_shorter), &idle);
    }
    Write(root, children);
  }

 private:
  static std::vector<const xprof::OpNode*> Children(const xprof::OpNode& node) {
    std::vector<const xprof::OpNode*> children;
    children.reserve(node.children.size());
    for (const xprof::OpNode& child : node.children) children.push_back(&child);
    return children;
  }

  void Write(const xprof::OpNode& node, std::vector<const xprof::OpNode*> children) {
    json_.BeginObject().Key("name").Text(node.name);
    WriteMetrics(node);
    if (node.op != nullptr) WriteInstruction(node);
    json_.Key("numChildren").Int(std::ssize(children));
    if (node.kind != Kind::kBranch && children.size() > most_children_)
      children.resize(most_children_);
    json_.Key("children").BeginArray();
    for (const xprof::OpNode* child : children) Write(*child, Children(*child));
    json_.EndArray().EndObject();
  }

  void WriteFlops(const xprof::OpNode& node, const xprof::Rates& rates) {
    // The share of the whole profile's possible FLOPs that this node did.
    Figure share = rates.compute_share();
    if (share && node.normalized_time_ps > 0) *share *= node.time_ps / node.normalized_time_ps;
    const double weight = Share(node.time_ps, root_ps_);
    json_.Key("flops").DoubleOrNull(share ? Figure(std::min(*share, 1.0) * weight) : std::nullopt);
    json_.Key("uncappedFlops").DoubleOrNull(share ? Figure(*share * weight) : std::nullopt);
    json_.Key("rawFlops").DoubleOrNull(node.work.model_flops);
    json_.Key("bf16Flops").DoubleOrNull(node.work.flops);
  }

  // HBM, then reads from and writes to the memories on the chip.
  void WriteBytes(const xprof::Work& work) {
    const auto& of = work.memory_bytes;
    const Hardware& chip = ops_.hardware;
    const double bytes[] = {of[xprof::kHbm], of[xprof::kCmemRead] + of[xprof::kVmemRead],
                            of[xprof::kCmemWrite] + of[xprof::kVmemWrite]};
    const double peaks[] = {chip.peak_hbm_gb_per_s(), chip.peak_sram_read_gb_per_s(),
                            chip.peak_sram_write_gb_per_s()};
    json_.Key("rawBytesAccessedArray").BeginArray();
    for (const double each : bytes) json_.DoubleOrNull(work.bytes ? Figure(each) : std::nullopt);
    json_.EndArray().Key("bandwidthUtils").BeginArray();
    for (size_t i = 0; i < std::size(bytes); ++i) {
      const double share = Share(Share(bytes[i], work.time_ps / 1e3), peaks[i]);
      const bool known = work.bytes && (peaks[i] > 0 || bytes[i] == 0);
      json_.DoubleOrNull(known ? Figure(std::min(share, 1.0)) : std::nullopt);
    }
    json_.EndArray();
  }

  void WriteMetrics(const xprof::OpNode& node) {
    json_.Key("metrics").BeginObject().Key("rawTime").Double(node.time_ps);
    json_.Key("normalizedTimePs").Double(node.normalized_time_ps);
    json_.Key("occurrences").Int(node.occurrences);
    json_.Key("avgTimePs").Double(Share(node.time_ps, node.occurrences));
    WriteFlops(node, xprof::Rates(node.work, ops_.hardware));
    WriteBytes(node.work);
    json_.EndObject();
  }

  void WriteInstruction(const xprof::OpNode& node) {
    const Op& op = *node.op;
    const bool is_group = node.kind == Kind::kDuplicates;
    const bool is_fusion = op.category().ends_with(" fusion");
    json_.Key("xla").BeginObject().Key("op").Text("").Key("expression").Text(op.expression());
    json_.Key("provenance").Text(is_group && is_fusion ? std::string_view() : op.provenance());
    json_.Key("category").Text(xprof::ShownCategory(op));
    if (is_group && !is_fusion) json_.Key("layout").Raw(R"({"dimensions":[]})");
    json_.Key("computationPrimitiveSize").Int(0).Key("fingerprint").Text("0");
    json_.Key("programId").Text(absl::StrCat(op.program_id()));
    json_.Key("sourceInfo").BeginObject().Key("fileName").Text(op.source_file());
    json_.Key("lineNumber")
        .Int(op.source_line())
        .Key("stackFrame")
        .Text(op.source_stack())
        .EndObject();
    json_.Key("xprofKernelMetadata").Text(KernelMetadata(op.expression())).EndObject();
  }

  const xprof::CompilerOps& ops_;
  const size_t most_children_;
  emit::JsonWriter& json_;
  double root_ps_ = 0;
};

const Grouping& RequestedGrouping(const Params& params) {
  const std::string name =
      params.OneOf("group_by", {"program", "category", "provenance"}).value_or("program");
  return *std::ranges::find(kGroupings, name, &Grouping::name);
}

Answer Run(const Request& request) {
  const Grouping grouping = RequestedGrouping(request.params);
  const int64_t most_children = request.params.IntAtLeast(kLimitParam, 1).value_or(INT64_MAX);
  const auto view =
      std::make_shared<const OpView>(request, summary::kInstructionsPart | summary::kFusedPart);
  const auto tree =
      std::make_shared<const xprof::OpNode>(xprof::OpTree(view->ops, grouping.levels));
  Answer answer = Answer::Json([=](emit::JsonWriter& json) {
    TreeWriter writer(view->ops, most_children, json);
    const std::string root_name = absl::StrCat("by_", grouping.name);
    json.BeginObject().Key(grouping.key);
    writer.WriteRoot(*tree, root_name, true);
    json.Key(absl::StrCat(grouping.key, "ExcludeIdle"));
    writer.WriteRoot(*tree, root_name, false);
    json.Key("deviceType").Text(Hardware::Type_Name(view->ops.hardware.type()));
    json.Key("aggDvfsTimeScaleMultiplier").Double(view->ops.time_scale).EndObject();
  });
  answer.notes = view->Notes();
  return answer;
}

const RegisteredTool kTool({
    .name = "op_profile",
    .description = "Compiled ops as a tree, with their time, FLOPs and bytes",
    .params = {"group_by", kLimitParam, kPeakFlopsParam, kPeakBandwidthParam},
    .applies = HasCompilerOps,
    .run = Run,
    .reads_only_summary = true,
    .applies_to_summary = KeepsCompilerOps,
});

}  // namespace
}  // namespace xplainer::tools::op_profile
