package engine

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"
)

// firstAnswer is how long a registry may stay silent.
const firstAnswer = 20 * time.Second

// needsLogin goes by the text, since engines give most refusals the status 500.
var needsLogin = regexp.MustCompile(`(?i)unauthorized|authentication required|no basic auth credentials|access denied|toomanyrequests`)

// lacksRequest tells an engine's own 404 from a registry's, which names the manifest or the repository.
var lacksRequest = regexp.MustCompile(`: (Not Found|Path \S+ is not supported)$`)

// ErrCannotAsk means that the engine has no way to ask a registry without pulling. Podman has none.
var ErrCannotAsk = errors.New("the engine cannot ask a registry about an image")

// CanPull asks the image's registry for its manifest.
func (e *Engine) CanPull(ctx context.Context, name string) error {
	return e.askRegistry(ctx, name, func(ctx context.Context, login string) (io.ReadCloser, error) {
		_, err := e.docker.DistributionInspect(ctx, name, login)
		if errdefs.IsNotFound(err) && lacksRequest.MatchString(err.Error()) {
			err = ErrCannotAsk
		}
		return nil, err
	})
}

// Pull fetches an image.
func (e *Engine) Pull(ctx context.Context, name string) error {
	return e.askRegistry(ctx, name, func(ctx context.Context, login string) (io.ReadCloser, error) {
		return e.docker.ImagePull(ctx, name, image.PullOptions{RegistryAuth: login})
	})
}

// askRegistry makes a request with the user's login, and follows its progress if it gives any. It gives up soon
// on a registry that stays silent. Only that registry's credential helper is run, and a public image needs none.
func (e *Engine) askRegistry(ctx context.Context, name string, ask func(ctx context.Context, login string) (io.ReadCloser, error)) error {
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return err
	}
	registry := reference.Domain(named)
	login, helperErr := e.settings.GetAuthConfig(registry)
	encoded, _ := json.Marshal(login) // plain data always encodes

	asking, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.AfterFunc(firstAnswer, cancel)
	progress, err := ask(asking, base64.URLEncoding.EncodeToString(encoded))
	if inTime := timer.Stop(); !inTime && ctx.Err() == nil {
		return fmt.Errorf("no registry answered within %v", firstAnswer)
	}
	if err == nil && progress != nil {
		_, err = follow(progress)
	}
	switch {
	case err == nil || !needsLogin.MatchString(err.Error()):
		return err
	case helperErr != nil:
		return fmt.Errorf("%w; your login for %s could not be read: %w", err, registry, helperErr)
	}
	// Docker Hub's login is stored under another name, which only the bare command gives it.
	return fmt.Errorf("%w; log in with `%s`", err, strings.TrimSuffix("docker login "+registry, " docker.io"))
}
