#pragma once

// A key is what a row of a table and its events have in common, so that a link needs no search by
// name. It is short, however long the names are.

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "convert/views/timeline/event_keys.h"
#include "protos/delays.pb.h"
#include "protos/summary.pb.h"

namespace xplainer::pages {

// Each is the first letter of its keys. The comments list the names that make one.
enum class KeyOf : char {
  kFrameworkOp = 'f',  // "Device" or "Host", the op.
  kCompiledOp = 'c',   // The program's id, the op.
  kKernelOfOp = 'k',   // The kernel's full name, the framework's op.
  kKind = 'w',         // The kind of work.
  kOpInLayers = 'l',   // The scope of like layers, the op.
  kShape = 's',        // The kind of work, the op, its shapes, its type, its layout.
  kShortKernel = 'n',  // The kernel's short name.
};

std::string Key(KeyOf family, std::initializer_list<std::string_view> names);
std::string CompiledOpKey(const Op& op);
std::string ShapeKey(KindOfWork kind, std::string_view op, const OpShape& shape);

// Every key of the capture's events, or only the one given. `delays` has its totals of work.
views::EventKeys KeysOfEvents(const Capture& capture, const HostDelays& delays,
                              std::optional<std::string_view> only);

}  // namespace xplainer::pages
