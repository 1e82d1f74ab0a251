package hold

import "syscall"

const (
	auditArch     = 0xc000003e
	sysSeccomp    = 317
	sysExecveat   = 322
	sysNewfstatat = 262
	sysStatx      = 332
	sysRenameat2  = 316

	sysCopyFileRange = 326
	sysPreadv2       = 327
	sysPwritev2      = 328
)

// olderCalls were replaced by their "at" and "p" forms before arm64 came.
var olderCalls = []watchedCall{
	{number: syscall.SYS_OPEN, name: "open", target: pathname, flags: 1},
	{number: syscall.SYS_CREAT, name: "creat", target: pathname},
	{number: syscall.SYS_STAT, name: "stat", target: pathname},
	{number: syscall.SYS_LSTAT, name: "lstat", target: pathname},
	{number: syscall.SYS_ACCESS, name: "access", target: pathname},
	{number: syscall.SYS_RENAME, name: "rename", target: secondPath},
	{number: syscall.SYS_LINK, name: "link", target: secondPath},
	{number: syscall.SYS_SYMLINK, name: "symlink", target: secondPath},
	{number: syscall.SYS_UNLINK, name: "unlink", target: pathname},
	{number: syscall.SYS_RMDIR, name: "rmdir", target: pathname},
	{number: syscall.SYS_MKDIR, name: "mkdir", target: pathname},
	{number: syscall.SYS_MKNOD, name: "mknod", target: pathname},
	{number: syscall.SYS_CHMOD, name: "chmod", target: pathname},
	{number: syscall.SYS_POLL, name: "poll", only: blocks(2)},
	{number: syscall.SYS_SELECT, name: "select"},
	{number: syscall.SYS_EPOLL_WAIT, name: "epoll_wait", only: blocks(3)},
}
