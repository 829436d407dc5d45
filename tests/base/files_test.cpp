#include "base/files.h"

#include "support/errors.h"

namespace clary {
namespace {

TEST(AtomicFile, LeavesTheOldFileAndNothingElseUntilCommitted) {
  const TemporaryDirectory folder;
  const fs::path path = folder.path() / "file";
  write_file(path, "old");
  AtomicFile(path).write("abandoned");
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);

  write_file(path, "new");
  EXPECT_EQ(MappedFile(path).bytes(), "new");
}

TEST(ReadFile, NamesAMissingFile) {
  EXPECT_EQ(input_error_of([] { read_file("absent.csv"); }),
            "cannot read absent.csv: No such file or directory");
}

}  // namespace
}  // namespace clary
