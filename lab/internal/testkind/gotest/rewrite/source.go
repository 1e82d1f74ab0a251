package rewrite

import "embed"

// Source is what a bundle needs of this package to build the command in standalone. These files
// import nothing but the standard library and the agent's packages.
//
//go:embed hooks.go kinds.go places.go rewrite.go select.go standalone/main.go
var Source embed.FS
