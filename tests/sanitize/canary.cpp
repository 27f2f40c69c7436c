// Commits the named fault, so that tests/run can prove that it would see a report of it.

#include <climits>
#include <string_view>
#include <thread>
#include <vector>

int main(int count, char** words) {
  const std::string_view fault = count == 2 ? words[1] : "";
  std::vector<int> numbers(2, INT_MAX);
  int* first = numbers.data();
  if (fault == "heap-buffer-overflow") return first[count];
  if (fault == "signed integer overflow") return *first + count;
  if (fault == "data race") {
    const std::jthread other([&] { *first = 1; });
    *first = 2;
  }
  return 0;
}
