#include "xspace/link/contexts.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "xspace/base/parallel.h"
#include "xspace/base/search_near.h"

namespace xplainer::link {

std::span<const Contexts::Endpoint> Contexts::Side::On(EventRef first, Row end_row) const {
  const auto begin = std::ranges::lower_bound(endpoints_, first, {}, &Endpoint::event);
  const EventRef end = {first.plane, end_row};
  return {begin, PartitionPointNear(begin, endpoints_.end(), begin,
                                    [&](const Endpoint& each) { return each.event < end; })};
}

void Contexts::Side::Index(size_t context_count) {
  starts_.assign(context_count + 1, 0);
  for (const Endpoint& endpoint : endpoints_) ++starts_[endpoint.context];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  events_.resize(endpoints_.size());
  for (const Endpoint& endpoint : std::views::reverse(endpoints_)) {
    events_[--starts_[endpoint.context]] = endpoint.event;
  }
}

Contexts::Contexts(const Capture& capture) {
  struct Mention {
    ContextKey key;
    EventRef event;
    ContextRole role;
  };
  LargeVector<Mention> mentions;
  size_t producer_count = 0;
  ForEachContextKey(capture, [&](EventRef event, ContextRole role, const ContextKey& key) {
    mentions.push_back({key, event, role});
    if (role == ContextRole::kProducer) ++producer_count;
  });
  const size_t consumer_count = mentions.size() - producer_count;
  producers_.endpoints_.reserve(producer_count);
  consumers_.endpoints_.reserve(consumer_count);
  types_.reserve(mentions.size());

  // The table outgrows the processor's cache, so its places are fetched a few turns ahead.
  constexpr size_t kTurnsAhead = 8;
  absl::flat_hash_map<ContextKey, uint32_t, absl::Hash<ContextKey>, std::equal_to<>,
                      HugePageAllocator<std::pair<const ContextKey, uint32_t>>>
      numbers;
  numbers.reserve(std::max(producer_count, consumer_count));
  for (size_t i = 0; i < mentions.size(); ++i) {
    if (i + kTurnsAhead < mentions.size()) numbers.prefetch(mentions[i + kTurnsAhead].key);
    const auto& [key, event, role] = mentions[i];
    const auto [entry, added] = numbers.try_emplace(key, types_.size());
    if (added) types_.push_back(key.type);
    Side& side = role == ContextRole::kProducer ? producers_ : consumers_;
    side.endpoints_.push_back({event, entry->second});
  }
  ParallelInvoke([&] { producers_.Index(size()); }, [&] { consumers_.Index(size()); });
}

size_t Contexts::MemoryBytes() const {
  const size_t endpoints = producers_.all().size() + consumers_.all().size();
  return endpoints * (sizeof(Endpoint) + sizeof(EventRef)) + size() * 2 * sizeof(int64_t);
}

}  // namespace xplainer::link
