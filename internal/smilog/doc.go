// Package smilog reads what nvidia-smi writes, and plays it into a store.
//
// A file passes through these steps, and none of them keeps the whole file in memory:
//
//   - lines unpacks and decodes the file. It sets aside the kernel's lines, and nvidia-smi's messages about lost GPUs.
//   - table, textReport or xmlReport makes rows of the other lines. A row is about one GPU at one time.
//   - polls numbers the rows, if no column tells their GPUs apart.
//   - queue gives each row its card, which is a GPU of the log, and lets later steps look ahead.
//   - playback writes the rows to the store, at the times that timeline gives them.
//
// In this package, a report is the output of nvidia-smi -q.
package smilog
