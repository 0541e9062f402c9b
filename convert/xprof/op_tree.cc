#include "convert/xprof/op_tree.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "xspace/base/time_span.h"

namespace xplainer::xprof {
namespace {

using Kind = OpNode::Kind;

// Deeper scopes stay together in the last level.
constexpr int kMostScopeLevels = 48;

void AddFused(const Op& fusion, int64_t occurrences, bool on_tpu, OpNode& node) {
  node.children.reserve(fusion.fused_size());
  for (const Op& part : fusion.fused()) {
    OpNode& child = node.children.emplace_back(Kind::kFused, part.name(), &part, Work::Of(part));
    child.occurrences = occurrences;
    // The fusion is charged with all memory traffic, and on a TPU with all FLOPs.
    child.work.bytes = 0;
    if (on_tpu) child.work.flops = child.work.model_flops = 0;
    AddFused(part, occurrences, on_tpu, child);
  }
  std::ranges::stable_sort(node.children, std::greater(),
                           [](const OpNode& child) { return child.work.model_flops; });
}

void AddTo(const OpNode& leaf, OpNode& node) {
  node.work.Add(leaf.work);
  node.time_ps += leaf.time_ps;
  node.normalized_time_ps += leaf.normalized_time_ps;
  if (node.kind != Kind::kBranch) AddSaturating(node.occurrences, leaf.occurrences);
}

// Sorts the levels above the ops, and settles the groups of duplicates.
void Finish(OpNode& node) {
  if (node.kind == Kind::kOp) return;
  std::ranges::for_each(node.children, Finish);
  std::ranges::stable_sort(node.children, [](const OpNode& a, const OpNode& b) {
    return std::tie(b.time_ps, a.name) < std::tie(a.time_ps, b.name);
  });
  if (node.kind == Kind::kBranch) node.work.time_ps = node.time_ps;
  if (node.kind != Kind::kDuplicates) return;
  if (node.children.size() == 1) {
    OpNode only = std::move(node.children[0]);
    node = std::move(only);
  } else {
    node.name = node.children[0].name + " and its duplicate(s)";
    node.op = node.children[0].op;
  }
}

class TreeBuilder {
 public:
  TreeBuilder(const CompilerOps& ops, OpGrouping grouping) : ops_(ops), grouping_(grouping) {}

  void Add(const Op& op) {
    const bool on_tpu = ops_.hardware.type() == Hardware::TPU;
    OpNode leaf = {Kind::kOp,
                   op.name(),
                   &op,
                   Work::Of(op),
                   static_cast<double>(op.self_time_ps()),
                   static_cast<double>(op.normalized_time_ps()),
                   op.occurrences()};
    // A TPU's loop states the costs of its body's ops again. Its own time counts only above them.
    const bool is_tpu_loop = on_tpu && op.time_ps() > op.self_time_ps();
    if (is_tpu_loop) leaf.work = {};

    Cursor at = {&root_, 0};
    AddTo(leaf, root_);
    if (grouping_ != OpGrouping::kCategory) {
      // XLA on the CPU numbers programs from 0, which is also the id of what has no program.
      const bool has_program = op.is_instruction() || op.program_id() != 0;
      Descend(at, Kind::kBranch, has_program ? ops_.ProgramName(op.program_id()) : "main",
              op.program_id(), leaf);
    }
    if (is_tpu_loop) return;
    if (grouping_ == OpGrouping::kProvenance) {
      for (const std::string_view scope : Scopes(op)) Descend(at, Kind::kBranch, scope, 0, leaf);
    }
    Descend(at, Kind::kCategory, ShownCategory(op), 0, leaf);
    Descend(at, Kind::kDuplicates, op.duplicate_of().empty() ? op.name() : op.duplicate_of(),
            op.program_id(), leaf);
    AddFused(op, on_tpu ? op.core_count() : op.occurrences(), on_tpu, leaf);
    at.node->children.push_back(std::move(leaf));
  }

  OpNode Root() && {
    Finish(root_);
    return std::move(root_);
  }

 private:
  struct Cursor {
    OpNode* node;
    size_t id;
  };
  struct Place {
    size_t position;  // Among its parent's children.
    size_t id;
  };

  static std::vector<std::string_view> Scopes(const Op& op) {
    std::vector<std::string_view> scopes =
        absl::StrSplit(op.provenance(), absl::MaxSplits('/', kMostScopeLevels - 1));
    scopes.back() = scopes.back().substr(0, scopes.back().find(':'));
    std::erase(scopes, "");
    return scopes;
  }

  void Descend(Cursor& at, Kind kind, std::string_view name, uint64_t program_id,
               const OpNode& leaf) {
    const auto [entry, added] =
        places_.try_emplace({at.id, kind, program_id, std::string(name)},
                            Place{at.node->children.size(), places_.size() + 1});
    if (added) at.node->children.emplace_back(kind, std::string(name));
    at = {&at.node->children[entry->second.position], entry->second.id};
    AddTo(leaf, *at.node);
  }

  const CompilerOps& ops_;
  const OpGrouping grouping_;
  OpNode root_;
  absl::flat_hash_map<std::tuple<size_t, Kind, uint64_t, std::string>, Place> places_;
};

}  // namespace

OpNode OpTree(const CompilerOps& ops, OpGrouping grouping) {
  TreeBuilder builder(ops, grouping);
  for (const Op* op : ops.ops) builder.Add(*op);
  return std::move(builder).Root();
}

}  // namespace xplainer::xprof
