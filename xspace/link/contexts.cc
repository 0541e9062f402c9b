#include "xspace/link/contexts.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"

namespace xplainer::link {

std::span<const Contexts::Endpoint> Contexts::Side::On(EventRef first, Row end_row) const {
  const auto begin = std::ranges::lower_bound(endpoints_, first, {}, &Endpoint::event);
  return {begin, std::ranges::lower_bound(begin, endpoints_.end(), EventRef{first.plane, end_row},
                                          {}, &Endpoint::event)};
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
  absl::flat_hash_map<ContextKey, uint32_t> numbers;
  ForEachContextKey(capture, [&](EventRef event, ContextRole role, const ContextKey& key) {
    const auto [entry, added] = numbers.try_emplace(key, types_.size());
    if (added) types_.push_back(key.type);
    Side& side = role == ContextRole::kProducer ? producers_ : consumers_;
    side.endpoints_.push_back({event, entry->second});
  });
  producers_.Index(size());
  consumers_.Index(size());
}

size_t Contexts::MemoryBytes() const {
  const size_t endpoints = producers_.all().size() + consumers_.all().size();
  return endpoints * (sizeof(Endpoint) + sizeof(EventRef)) + size() * 2 * sizeof(int64_t);
}

}  // namespace xplainer::link
