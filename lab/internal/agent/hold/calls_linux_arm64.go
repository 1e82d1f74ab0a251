package hold

const (
	auditArch     = 0xc00000b7
	sysSeccomp    = 277
	sysExecveat   = 281
	sysNewfstatat = 79
	sysStatx      = 291
	sysRenameat2  = 276

	sysCopyFileRange = 285
	sysPreadv2       = 286
	sysPwritev2      = 287
)

var olderCalls []watchedCall
