#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "xspace/model/capture.h"

namespace xplainer {

// What a model server's events say of one group, which may be a request or a batch.
struct GroupEvents {
  // The events that make a group a request, best first.
  enum Mark : uint8_t { kBatchingRun, kTfrtRun, kServingRun, kSessionRun, kMarkCount };

  TimeSpan host_span = TimeSpan::None();
  bool has_mark[kMarkCount] = {};
  bool has_request_root = false;
  std::string model;
  std::vector<int64_t> children;

  TimeSpan batch_span = TimeSpan::None();
  int64_t padding = 0;
  int64_t padded_size = 0;
  std::optional<int64_t> request_size;

  std::set<uint64_t> program_ids;  // Of what it ran on devices.
  std::vector<TimeSpan> device_compute;
  std::vector<TimeSpan> device_to_host;
  std::vector<TimeSpan> host_to_device;
  // The first of each, but the last of the callbacks.
  std::optional<int64_t> execute_ps;
  std::optional<int64_t> enqueue_ps;
  std::optional<int64_t> schedule_ps;
  std::optional<int64_t> padding_ps;
  std::optional<int64_t> callbacks_ps;

  std::vector<std::string> tensors;  // "name shape layout"
  int64_t tensors_ps = 0;
};

// By group id.
std::map<int64_t, GroupEvents> CollectGroupEvents(const Capture& capture);

}  // namespace xplainer
