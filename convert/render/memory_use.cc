// The `memory` of an explanation, as JSON and as text.

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "convert/render/explaining.h"
#include "xspace/base/text.h"
#include "xspace/run/memory/buffer_place.h"
#include "xspace/vocabulary/op_names.h"

namespace xplainer::render {
namespace {

constexpr int kHoldersInText = 4;
// These two are of the peak. Smaller holders, and less waste, are only in the JSON.
constexpr double kListedHolderShare = 0.02;
constexpr double kNotableMemoryShare = 0.05;

using Holders = google::protobuf::RepeatedPtrField<MemoryHolder>;

void WriteHolders(std::string_view key, const Holders& holders, emit::JsonWriter& json) {
  json.Key(key).BeginArray();
  for (const MemoryHolder& holder : holders) {
    json.BeginObject().Key("where").Text(holder.where()).Key("bytes").Int(holder.bytes());
    json.Key("role").Text(run::RoleName(holder.role())).Key("buffers").Int(holder.buffers());
    if (!holder.source().empty()) json.Key("source").Text(holder.source());
    if (!holder.shape().empty()) json.Key("shape").Text(holder.shape());
    json.EndObject();
  }
  json.EndArray();
}

std::string SizeText(int64_t bytes) { return explain::FormatBytes(static_cast<double>(bytes)); }

std::string HolderText(const MemoryHolder& holder) {
  const std::string_view file =
      std::string_view(holder.source()).substr(holder.source().rfind('/') + 1);
  return TerminalSafe(absl::StrCat(vocabulary::PathEnd(holder.where()),
                                   file.empty() ? "" : absl::StrCat(" (", file, ")")));
}

void AddMemoryHeadline(const explain::Explanation& explanation, std::string& text) {
  const explain::MemoryUse& memory = explanation.memory;
  absl::StrAppend(&text, "\nMemory peaks at ", SizeText(memory.peak_bytes.value_or(0)));
  if (const MemoryPeak* peak = memory.details) {
    if (peak->has_capacity_bytes())
      absl::StrAppend(&text, " of ", SizeText(peak->capacity_bytes()));
    const std::string allocator = TerminalSafe(peak->allocator());
    if (allocator.empty()) {
      absl::StrAppend(&text, " a device, by the compiler's plan for ",
                      TerminalSafe(peak->program()));
    } else {
      // A TPU's allocator has only a number.
      absl::StrAppend(&text, absl::ascii_isdigit(allocator[0]) ? " on device " : " in ", allocator);
    }
    if (peak->omits_earlier_memory()) text += ", not counting what it held before the recording";
  }
  if (explanation.job.hosts().size() > 1) {
    absl::StrAppend(&text, ", on ", TerminalSafe(memory.run->label));
  }
  text += "\n";
}

void AddRoles(const MemoryPeak& peak, std::string& text) {
  std::vector<std::string> roles;
  for (const MemoryRole role : explain::kMemoryRoleOrder) {
    const int64_t bytes = explain::RoleBytes(peak, role).value_or(0);
    if (Share(bytes, peak.bytes()) < 0.005) continue;
    roles.push_back(absl::StrCat(run::RoleName(role), " ", SizeText(bytes)));
  }
  if (roles.size() > 1) absl::StrAppend(&text, "  ", absl::StrJoin(roles, ", "), "\n");
}

void AddLargestHolders(const MemoryPeak& peak, int most, std::string& text) {
  for (int i = 0; i < std::min(peak.holders_size(), most); ++i) {
    const MemoryHolder& holder = peak.holders(i);
    const double share = Share(holder.bytes(), peak.bytes());
    if (i > 0 && share < kListedHolderShare) break;
    absl::StrAppendFormat(&text, "  %10s %4.0f%%  %s", SizeText(holder.bytes()), 100 * share,
                          HolderText(holder));
    if (holder.role() != MEMORY_OTHER) absl::StrAppend(&text, ": ", run::RoleName(holder.role()));
    if (holder.buffers() > 1) absl::StrAppend(&text, ", ", holder.buffers(), " buffers");
    text += "\n";
  }
}

void AddWaste(const MemoryPeak& peak, std::string& text) {
  if (Share(peak.not_donated_bytes(), peak.bytes()) >= kNotableMemoryShare) {
    std::vector<std::string> names;
    for (const MemoryHolder& argument : peak.not_donated()) {
      if (std::ssize(names) == kHoldersInText) break;
      names.push_back(TerminalSafe(argument.where()));
    }
    absl::StrAppend(&text, "  Donating the updated arguments (", absl::StrJoin(names, ", "),
                    ") would free up to ", SizeText(peak.not_donated_bytes()), ".\n");
  }
  if (Share(peak.padding_bytes(), peak.bytes()) >= kNotableMemoryShare && !peak.padded().empty()) {
    absl::StrAppend(&text, "  ", SizeText(peak.padding_bytes()), " is padding, most of it in ",
                    HolderText(peak.padded(0)), ", ", TerminalSafe(peak.padded(0).shape()), ".\n");
  }
}

void AddRoom(const MemoryPeak& peak, std::string& text) {
  const std::optional<double> doubled_bytes = explain::PeakWithBatch(peak, 2);
  if (!doubled_bytes) return;
  absl::StrAppend(&text, "  Twice the batch would need about ",
                  explain::FormatBytes(*doubled_bytes), ".");
  if (const std::optional<double> factor = explain::BatchFactorThatFits(peak)) {
    if (*factor <= 0) {
      text += " Even without activations it would not fit.";
    } else if (*factor < 1) {
      absl::StrAppendFormat(&text, " To fit, the activations must shrink to %.0f%%.",
                            100 * *factor);
    } else {
      absl::StrAppendFormat(&text, " The activations could grow %.*f times.", *factor < 10 ? 2 : 0,
                            *factor);
    }
  }
  text += "\n";
}

}  // namespace

void WriteMemoryJson(const explain::MemoryUse& memory, emit::JsonWriter& json) {
  const MemoryPeak& peak =
      memory.details != nullptr ? *memory.details : MemoryPeak::default_instance();
  const auto known_if = [](bool is_known, int64_t bytes) {
    return is_known ? std::optional(bytes) : std::nullopt;
  };
  json.BeginObject().Key("peak_bytes").IntOrNull(memory.peak_bytes);
  json.Key("capacity_bytes").IntOrNull(known_if(peak.has_capacity_bytes(), peak.capacity_bytes()));
  json.Key("planned_bytes").IntOrNull(memory.planned_bytes);
  json.Key("host").TextOrNull(memory.run != nullptr ? memory.run->host->name() : "");
  json.Key("allocator").TextOrNull(peak.allocator());
  json.Key("program").TextOrNull(peak.program());
  json.Key("omits_earlier_memory").Bool(peak.omits_earlier_memory()).Key("roles").BeginArray();
  for (const MemoryRole role : explain::kMemoryRoleOrder) {
    const std::optional<int64_t> bytes = explain::RoleBytes(peak, role);
    if (!bytes) continue;
    json.BeginObject().Key("name").Text(run::RoleName(role)).Key("bytes").Int(*bytes).EndObject();
  }
  json.EndArray();
  WriteHolders("holders", peak.holders(), json);
  json.Key("doubled_batch_bytes").DoubleOrNull(explain::PeakWithBatch(peak, 2));
  json.Key("activations_could_grow").DoubleOrNull(explain::BatchFactorThatFits(peak));
  json.Key("not_donated_bytes").IntOrNull(known_if(peak.is_from_plan(), peak.not_donated_bytes()));
  WriteHolders("not_donated", peak.not_donated(), json);
  json.Key("padding_bytes").IntOrNull(known_if(peak.is_from_plan(), peak.padding_bytes()));
  WriteHolders("padded", peak.padded(), json);
  json.EndObject();
}

void AddMemoryText(const explain::Explanation& explanation, std::string& text) {
  if (!explanation.memory.peak_bytes) return;
  AddMemoryHeadline(explanation, text);
  const MemoryPeak* peak = explanation.memory.details;
  if (peak == nullptr) return;
  // An allocator that is all but empty is not worth more of the screen.
  if (!peak->is_from_plan() && peak->bytes() < peak->capacity_bytes() / 100) {
    AddLargestHolders(*peak, 1, text);
    return;
  }
  AddRoles(*peak, text);
  AddLargestHolders(*peak, kHoldersInText, text);
  AddWaste(*peak, text);
  AddRoom(*peak, text);
}

}  // namespace xplainer::render
