package cli

import "github.com/spf13/cobra"

func (a *app) bisectCommands() []*cobra.Command { return nil }
