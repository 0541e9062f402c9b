#include "convert/emit/gzip_sink.h"

#include <random>

#include "gtest/gtest.h"
#include "xspace/base/gzip.h"

namespace xplainer::emit {
namespace {

TEST(GzipSinkTest, InflatesToWhatWasWrittenInPiecesOfAnySize) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a repeatable test.
  for (const size_t size : {0, 1, 128 << 10, (128 << 10) + 1, 4 << 20, (4 << 20) + 77}) {
    std::string text(size, 'a');
    for (size_t i = 0; i < size; i += 1 + random() % 200) text[i] = static_cast<char>(random());
    StringSink out;
    GzipSink gzip(out);
    for (std::string_view rest = text; !rest.empty();) {
      const std::string_view piece = rest.substr(0, random() % 300000);
      gzip.Write(piece);
      rest.remove_prefix(piece.size());
    }
    gzip.Finish();
    const auto inflated = Inflated(MemorySource("reply", out.text()));
    EXPECT_TRUE(inflated->Copy({0, inflated->size()}) == text) << size;
  }
}

}  // namespace
}  // namespace xplainer::emit
