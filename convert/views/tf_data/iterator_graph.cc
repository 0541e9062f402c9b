#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/strip.h"
#include "convert/views/tf_data/pipelines.h"
#include "xspace/base/error.h"
#include "xspace/link/contexts.h"
#include "xspace/link/nesting.h"

namespace xplainer::views {
namespace {

using Node = IteratorGraph::Node;
constexpr Node kNoNode = UINT32_MAX;

// The stages that hand elements from one thread to another.
constexpr std::string_view kBufferingStages[] = {
    "MapAndBatch", "ParallelBatch", "ParallelInterleave", "ParallelMap", "ParseExample", "Prefetch",
};

enum class IteratorRole : uint8_t { kNone, kIterator, kProduce, kConsume };

IteratorRole IteratorRoleOf(const EventType& type) {
  std::string_view stage = type.name;
  if (IsIteratorName(stage)) return IteratorRole::kIterator;
  const bool produces = absl::ConsumeSuffix(&stage, "Produce");
  if (!produces && !absl::ConsumeSuffix(&stage, "Consume")) return IteratorRole::kNone;
  if (std::ranges::count(kBufferingStages, stage) == 0) return IteratorRole::kNone;
  return produces ? IteratorRole::kProduce : IteratorRole::kConsume;
}

struct Link {
  Node parent = 0;
  Node child = 0;
};

// Finds the links between the iterator events on `rows`.
class Linker {
 public:
  Linker(const Capture& capture, const Plane& plane, std::span<const IteratorRole> roles,
         std::span<const Row> rows)
      : capture_(capture),
        plane_(plane),
        nesting_(plane.Cached<link::Nesting>()),
        roles_(roles),
        rows_(rows),
        budget_(capture, rows.size()) {}

  std::vector<Link> Links() && {
    LinkNested();
    LinkContexts();
    LinkConsumed();
    return std::move(links_);
  }

 private:
  // The iterator that buffers an element, and the element's id.
  using Element = std::pair<int64_t, int64_t>;

  IteratorRole RoleAt(Row row) const {
    return row == kNoRow ? IteratorRole::kNone : roles_[plane_.events.type[row]];
  }
  KeyStats StatsAt(Row row) const { return plane_.events.stats(row); }
  Node NodeAt(Row row) const {
    if (RoleAt(row) != IteratorRole::kIterator) return kNoNode;
    return static_cast<Node>(std::ranges::lower_bound(rows_, row) - rows_.begin());
  }

  void LinkNested() {
    for (Node child = 0; child < rows_.size(); ++child) {
      const Node parent = NodeAt(nesting_.parent(rows_[child]));
      if (parent != kNoNode) links_.push_back({parent, child});
    }
  }

  void LinkContexts() {
    const auto produces = [&](Row row) { return StatsAt(row).Has(StatKey::kProducerId); };
    if (std::ranges::none_of(rows_, produces)) return;
    const auto& contexts = capture_.Cached<link::Contexts>();
    for (Node parent = 0; parent < rows_.size(); ++parent) {
      for (const auto& produced : contexts.producers().On({plane_.index, rows_[parent]})) {
        for (const EventRef consumer : contexts.consumers().Of(produced.context)) {
          budget_.Spend(1);
          const Node child = consumer.plane == plane_.index ? NodeAt(consumer.row) : kNoNode;
          if (child != kNoNode && child != parent) links_.push_back({parent, child});
        }
      }
    }
  }

  // A Produce event offers its first iterator child.
  absl::flat_hash_map<Element, absl::InlinedVector<Node, 1>> Offers() const {
    absl::flat_hash_map<Element, absl::InlinedVector<Node, 1>> offers;
    absl::flat_hash_set<Row> producers;
    for (Node child = 0; child < rows_.size(); ++child) {
      const Row producer = nesting_.parent(rows_[child]);
      if (RoleAt(producer) != IteratorRole::kProduce || !producers.insert(producer).second)
        continue;
      const auto iterator = StatsAt(rows_[child]).Int(StatKey::kParentId);
      const auto element = StatsAt(producer).Int(StatKey::kElementId);
      if (iterator && element) offers[{*iterator, *element}].push_back(child);
    }
    return offers;
  }

  void LinkConsumed() {
    const auto offers = Offers();
    for (Row row = 0; row < plane_.events.size(); ++row) {
      if (RoleAt(row) != IteratorRole::kConsume) continue;
      const Node parent = NodeAt(nesting_.parent(row));
      if (parent == kNoNode) continue;
      const auto iterator = StatsAt(rows_[parent]).Int(StatKey::kId);
      const auto element = StatsAt(row).Int(StatKey::kElementId);
      const auto offer = iterator && element ? offers.find({*iterator, *element}) : offers.end();
      if (offer == offers.end()) continue;
      budget_.Spend(offer->second.size());
      for (const Node child : offer->second) {
        if (child != parent) links_.push_back({parent, child});
      }
    }
  }

  const Capture& capture_;
  const Plane& plane_;
  const link::Nesting& nesting_;
  std::span<const IteratorRole> roles_;
  std::span<const Row> rows_;
  LinkBudget budget_;
  std::vector<Link> links_;
};

}  // namespace

LinkBudget::LinkBudget(const Capture& capture, size_t iterator_events)
    : capture_(capture), left_(32 * iterator_events + 1'000'000) {}

void LinkBudget::Spend(size_t links) {
  if (links > left_) {
    throw InputError(capture_.path, "damaged: its tf.data events link to each other without end");
  }
  left_ -= links;
}

IteratorGraph::IteratorGraph(const Capture& capture, const Plane& plane) {
  const std::vector<IteratorRole> roles = plane.MapTypes(IteratorRoleOf);
  const EventColumns& events = plane.events;
  for (Row row = 0; row < events.size(); ++row) {
    if (roles[events.type[row]] == IteratorRole::kIterator) rows_.push_back(row);
  }
  if (rows_.empty()) return;

  std::vector<Link> links = Linker(capture, plane, roles, rows_).Links();
  std::ranges::stable_sort(links, {}, &Link::parent);
  starts_.assign(size() + 1, 0);
  for (const Link& link : links) {
    ++starts_[link.parent + 1];
    children_.push_back(link.child);
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());

  for (Node node = 0; node < size(); ++node) {
    const TimeSpan span = events.span(rows_[node]);
    SpanUnion covered;
    for (const Node child : children(node))
      covered.Add(span.Intersection(events.span(rows_[child])));
    self_ps_.push_back(span.duration_ps() - covered.DurationPs());
  }
}

}  // namespace xplainer::views
