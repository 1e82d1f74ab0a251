package hold

const (
	auditArch     = 0xc00000b7
	sysSeccomp    = 277
	sysExecveat   = 281
	sysNewfstatat = 79
	sysStatx      = 291
	sysRenameat2  = 276
)

var olderCalls []watchedCall
