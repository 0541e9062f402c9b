// Stores an XSpace as the one record of a Riegeli file, with Zstandard: to_riegeli IN OUT

#include <iostream>

#include "xspace/base/byte_source.h"
#include "xspace/base/output_file.h"
#include "xspace/base/sink.h"
#include "xspace/import/riegeli/testing/file_builder.h"

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  const auto source = xplainer::OpenFile(argv[1]);
  std::vector<std::string> records;
  records.push_back(source->Copy({0, source->size()}));
  xplainer::riegeli::FileBuilder file;
  file.AddRecords('z', records);
  xplainer::OutputFile output(argv[2]);
  output.Write(file.bytes);
  output.Commit();
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
