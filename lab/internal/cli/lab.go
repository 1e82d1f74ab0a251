package cli

import "github.com/spf13/cobra"

func (a *app) labCommands() []*cobra.Command { return nil }
