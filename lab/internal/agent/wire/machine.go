package wire

// Places in an image for Go tests.
const (
	GoRoot    = "/opt/racelab/go"      // the toolchain that compiled them
	GoModules = "/opt/racelab/modules" // a module cache with the project's dependencies
)

// ProjectDir stands for the root of the user's project, where trials need more of it than the copied directory.
const ProjectDir = LabDir + "/project"

// Runner is the ordinary user of the lab's own image.
const Runner = "runner"

// Resolver is where the agent of an isolated container answers that no name exists.
const Resolver = "127.0.0.53"

// Machine makes a container like a CI runner. The agent must start as root for it, and otherwise stays as it is.
type Machine struct {
	User string `json:"user,omitempty"` // whom the agent becomes, as an image spells it; "" is root
	// Isolated says that the container has only loopback. It gets an interface that leads nowhere.
	Isolated bool `json:"isolated,omitempty"`
	// CopyAt is the copy's place under ProjectDir, or "". WorkDir is then a link to it.
	CopyAt string `json:"copy_at,omitempty"`
}
