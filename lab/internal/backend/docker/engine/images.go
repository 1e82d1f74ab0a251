package engine

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/image"

	"github.com/racelab/racelab/lab/internal/agent/ansi"
	"github.com/racelab/racelab/lab/internal/fault"
)

// Image is an image that the engine has.
type Image struct {
	Name string
	ID   string
	// Content is its layers, variables and user. Unlike ID it is the same on every kind of engine.
	Content string
	Arch    string // as GOARCH spells it
	User    string // as the image spells it; "" is root
	Labels  map[string]string
	Volumes []string
	Size    int64
	Created time.Time
}

// Inspect looks for an image on the engine, and never pulls it.
func (e *Engine) Inspect(ctx context.Context, name string) (_ Image, found bool, err error) {
	if _, err := reference.ParseAnyReference(name); err != nil {
		return Image{}, false, fault.Inputf("%q is not the name of an image: %w", name, err)
	}
	info, err := e.docker.ImageInspect(ctx, name)
	if errdefs.IsNotFound(err) {
		return Image{}, false, nil
	}
	if err != nil {
		return Image{}, false, fmt.Errorf("look for the image %s: %w", name, err)
	}
	result := Image{Name: name, ID: info.ID, Arch: goArch(info.Architecture), Size: info.Size, Content: fmt.Sprint(info.RootFS.Layers)}
	if info.Config != nil {
		result.User, result.Labels = info.Config.User, info.Config.Labels
		result.Content += fmt.Sprintf(" %q %q", info.Config.Env, info.Config.User)
		result.Volumes = slices.Collect(maps.Keys(info.Config.Volumes))
	}
	return result, true, nil
}

// Images lists every tag, by name. Podman spells a name in full, with localhost/ or docker.io/library/.
func (e *Engine) Images(ctx context.Context) ([]Image, error) {
	listed, err := e.docker.ImageList(ctx, image.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list images: %w", err)
	}
	var images []Image
	for _, one := range listed {
		for _, name := range one.RepoTags {
			images = append(images, Image{Name: name, ID: one.ID, Labels: one.Labels, Size: one.Size, Created: time.Unix(one.Created, 0)})
		}
	}
	slices.SortFunc(images, func(a, b Image) int { return cmp.Compare(a.Name, b.Name) })
	return images, nil
}

// Tag gives an image another name.
func (e *Engine) Tag(ctx context.Context, name, newName string) error {
	return e.docker.ImageTag(ctx, name, newName)
}

// Untag removes a name, and with its last name the image. The engine refuses while a container uses it.
func (e *Engine) Untag(ctx context.Context, name string) error {
	_, err := e.docker.ImageRemove(ctx, name, image.RemoveOptions{PruneChildren: true})
	return err
}

// Build is a build context and its settings.
type Build struct {
	Name      string
	Files     map[string][]byte // by name in the context; one is Dockerfile
	HostFiles map[string]string // large ones, by their path on this host
	Args      map[string]string
	Labels    map[string]string
}

// Build makes an image with the classic builder, which every engine has. Its error ends with the log's tail.
// The engine abandons a build, and removes its container, when the connection closes.
func (e *Engine) Build(ctx context.Context, b Build) error {
	args := map[string]*string{}
	maps.Copy(args, e.proxies())
	for key, value := range b.Args {
		args[key] = &value
	}
	archive := produce(b.writeContext)
	response, err := e.docker.ImageBuild(ctx, archive, build.ImageBuildOptions{
		Tags: []string{b.Name}, BuildArgs: args, Labels: b.Labels, Remove: true, ForceRemove: true, Version: build.BuilderV1,
	})
	if err == nil {
		_, err = follow(response.Body)
	}
	return archive.finish(err)
}

func (b Build) writeContext(w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(b.Files)) {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(b.Files[name]))}); err != nil {
			return err
		}
		if _, err := archive.Write(b.Files[name]); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.HostFiles)) {
		if err := addFile(archive, name, b.HostFiles[name], 0o644); err != nil {
			return err
		}
	}
	return archive.Close()
}

// Save writes images as `docker save` does.
func (e *Engine) Save(ctx context.Context, names []string, to io.Writer) error {
	archive, err := e.docker.ImageSave(ctx, names)
	if err != nil {
		return err
	}
	defer archive.Close()
	_, err = io.Copy(to, archive)
	return err
}

// Load reads what Save wrote, compressed or not, and returns the names of its images.
func (e *Engine) Load(ctx context.Context, from io.Reader) (names []string, err error) {
	response, err := e.docker.ImageLoad(ctx, from)
	if err != nil {
		return nil, err
	}
	log, err := follow(response.Body)
	if err != nil && notAnArchive.MatchString(err.Error()) {
		return nil, fault.Inputf("it is cut short, or not what `racelab images save` writes: %w", err)
	}
	for _, match := range loadedImage.FindAllStringSubmatch(log, -1) {
		// Podman puts them all on one line.
		names = append(names, strings.Split(match[1], ",")...)
	}
	if err == nil && len(names) == 0 {
		return nil, fault.Inputf("it contains no image")
	}
	return names, err
}

var (
	loadedImage  = regexp.MustCompile(`Loaded image(?: ID)?: (\S+)`)
	notAnArchive = regexp.MustCompile(`unexpected EOF|invalid tar header|no such file|not a directory|unrecognized image format|invalid archive`)
)

// builderNoise is the classic builder's own commentary.
var builderNoise = regexp.MustCompile(`^(Step \d+/\d+ : | ---> |Removing intermediate container ).*\n?`)

// follow reads a progress stream to its end, and returns its log. The engine reports failure there, after a status of 200.
func follow(progress io.ReadCloser) (string, error) {
	defer progress.Close()
	var log tail
	for decoder := json.NewDecoder(progress); ; {
		var message struct {
			Stream      string
			ErrorDetail *struct {
				Code    int
				Message string
			}
		}
		switch err := decoder.Decode(&message); {
		case errors.Is(err, io.EOF):
			return log.String(), nil
		case err != nil:
			return "", err
		case message.ErrorDetail == nil:
			fmt.Fprint(&log, builderNoise.ReplaceAllString(ansi.Strip(message.Stream), ""))
		case message.ErrorDetail.Code != 0 && log.String() != "":
			return "", &ExitError{Code: message.ErrorDetail.Code, Output: log.lastLines()}
		default:
			return "", errors.New(strings.TrimSpace(message.ErrorDetail.Message + "\n" + log.lastLines()))
		}
	}
}
