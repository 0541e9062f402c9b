#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "google/protobuf/repeated_field.h"
#include "xspace/base/time_span.h"

namespace xplainer::summary {

constexpr int64_t SaturatedSum(int64_t a, int64_t b) {
  AddSaturating(a, b);
  return a;
}

// Appends without copying.
template <typename Message>
void MoveAll(google::protobuf::RepeatedPtrField<Message>& from,
             google::protobuf::RepeatedPtrField<Message>& to) {
  std::vector<Message*> messages(from.size());
  from.ExtractSubrange(0, from.size(), messages.data());
  for (Message* message : messages) to.AddAllocated(message);
}

// Folds each message into the first that has the same key, with `join(later, first)`. A key may
// view fields that `join` leaves alone.
template <typename Message, typename KeyOf, typename Join>
void JoinEqual(google::protobuf::RepeatedPtrField<Message>& messages, KeyOf key_of, Join join) {
  absl::flat_hash_map<decltype(key_of(messages[0])), Message*> firsts(messages.size());
  int kept = 0;
  for (int i = 0; i < messages.size(); ++i) {
    const auto [first, added] = firsts.try_emplace(key_of(messages[i]), &messages[i]);
    if (added) {
      messages.SwapElements(i, kept++);
    } else {
      join(messages[i], *first->second);
    }
  }
  messages.DeleteSubrange(kept, messages.size() - kept);
}

}  // namespace xplainer::summary
