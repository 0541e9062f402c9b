#include "convert/export/registry/exporter.h"

#include <algorithm>
#include <deque>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "xspace/base/error.h"
#include "xspace/base/text.h"

namespace xplainer::exports {
namespace {

std::deque<Exporter>& Registered() {
  static std::deque<Exporter> exporters;
  return exporters;
}

}  // namespace

RegisteredExporter::RegisteredExporter(Exporter exporter) {
  Registered().push_back(std::move(exporter));
}

std::vector<const Exporter*> AllExporters() {
  std::vector<const Exporter*> exporters;
  for (const Exporter& exporter : Registered()) exporters.push_back(&exporter);
  std::ranges::sort(exporters, {}, &Exporter::name);
  return exporters;
}

const Exporter& FindExporter(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Exporter* exporter : AllExporters()) {
    if (exporter->name == name) return *exporter;
    names.push_back(exporter->name);
  }
  throw UsageError(absl::StrCat("unknown export format '", name, "' (there are ",
                                absl::StrJoin(names, ", "), ")", DidYouMean(name, names)));
}

}  // namespace xplainer::exports
