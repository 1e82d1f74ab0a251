package source

import (
	"context"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// remoteAddress takes the host and the path from the ways to write one, with any user or token left out.
var remoteAddress = regexp.MustCompile(`^(?:[a-z+]+://)?(?:[^/]*@)?(\w[\w.-]*)(?::\d+/|[:/])([^/].*?)(?:\.git)?/?$`)

// Home is what says of a file, in every clone of its repository, that it is the same file. Each part can be empty.
type Home struct {
	Path        string // from the repository's root
	Remote      string // the address of origin, unless that is a directory
	FirstCommit string // of what the clone has
}

// HomeOf gives nothing outside of git.
func HomeOf(ctx context.Context, file string) Home {
	place, err := findPlace(ctx, filepath.Dir(file))
	if err != nil || !place.inGit {
		return Home{}
	}
	// There may be no remote, and no commit yet.
	address, _ := git(ctx, place.root, "config", "--get", "remote.origin.url")
	first, _ := git(ctx, place.root, "rev-list", "--max-parents=0", "--first-parent", "HEAD")
	home := Home{Path: path.Join(place.prefix, filepath.Base(file)), FirstCommit: strings.TrimSpace(first)}
	if parts := remoteAddress.FindStringSubmatch(strings.TrimSpace(address)); parts != nil {
		home.Remote = strings.ToLower(parts[1] + "/" + parts[2])
	}
	return home
}
