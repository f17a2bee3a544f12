/* `lines write COUNT` prints that many lines of 100 bytes, each with its rank and number, in blocks that end mid-line.
 * `lines check RANKS` reads them, and prints the bytes, and the lines that came whole and in their rank's order. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kLine = 100, kDigits = 9, kBlock = 65536, kMostRanks = 26 };

static void first_line(char* line, int rank) {
  memset(line, 'a' + rank, kLine);
  memset(line + 1, '0', kDigits);
  line[kLine - 1] = '\n';
}

static void next_line(char* line) {
  for (int digit = kDigits; digit > 0 && ++line[digit] > '9'; --digit) line[digit] = '0';
}

static int write_lines(int rank, long count) {
  static char block[kBlock + kLine];
  char line[kLine];
  first_line(line, rank);
  size_t used = 0;
  while (count-- > 0) {
    memcpy(block + used, line, kLine);
    next_line(line);
    if ((used += kLine) < kBlock) continue;
    if (write(STDOUT_FILENO, block, kBlock) != kBlock) return 1;
    memcpy(block, block + kBlock, used -= kBlock);
  }
  return write(STDOUT_FILENO, block, used) != (ssize_t)used;
}

static int check_lines(int ranks) {
  static char block[4 * kBlock];
  char expected[kMostRanks][kLine];
  for (int rank = 0; rank < ranks; ++rank) first_line(expected[rank], rank);
  long bytes = 0;
  long good = 0;
  size_t kept = 0;
  for (ssize_t count = 0; (count = read(STDIN_FILENO, block + kept, sizeof block - kept)) > 0; bytes += count) {
    const char* line = block;
    const char* const end = block + kept + count;
    for (const char* last = NULL; (last = memchr(line, '\n', end - line)) != NULL; line = last + 1) {
      const int rank = *line - 'a';
      if (last - line != kLine - 1 || rank < 0 || rank >= ranks) continue;
      if (memcmp(line, expected[rank], kLine) == 0) {
        ++good;
      } else {
        memcpy(expected[rank] + 1, line + 1, kDigits); /* One fault is not to spoil the lines after it. */
      }
      next_line(expected[rank]);
    }
    memmove(block, line, kept = end - line);
  }
  printf("%ld %ld\n", bytes, good);
  return 0;
}

int main(int argc, char** argv) {
  const long number = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
  const char* rank = getenv("PMI_RANK");
  if (number > 0 && strcmp(argv[1], "write") == 0 && rank != NULL) return write_lines(atoi(rank), number);
  return number > 0 && number <= kMostRanks && strcmp(argv[1], "check") == 0 ? check_lines((int)number) : 2;
}
