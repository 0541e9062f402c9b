#include "convert/emit/write_in_order.h"

#include <stdexcept>
#include <string>

#include "gmock/gmock.h"

namespace xplainer::emit {
namespace {

TEST(WriteInOrder, KeepsTheOrder) {
  std::string expected;
  for (int piece = 0; piece < 500; ++piece) expected += std::to_string(piece);
  StringSink sink;
  WriteInOrder(500, sink, [](size_t piece, JsonText& json) { json.Unsigned(piece); });
  EXPECT_EQ(sink.text(), expected);
}

TEST(WriteInOrder, AFailingPieceEndsTheOutput) {
  StringSink sink;
  const auto format = [](size_t piece, JsonText& json) {
    if (piece == 3) throw std::runtime_error("damaged");
    json.Unsigned(piece);
  };
  EXPECT_THROW(WriteInOrder(500, sink, format), std::runtime_error);
  EXPECT_TRUE(std::string_view("012").starts_with(sink.text()));
}

}  // namespace
}  // namespace xplainer::emit
