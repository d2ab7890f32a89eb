package toolchain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"entry/internal/oci/hostscan"
	"entry/internal/oci/image"
	"entry/internal/oci/toolchain/container"
	"entry/internal/policy/credpath"
)

// Bundle writes into dir, which must be new or empty, what `runc run` needs to run the command.
func Bundle(ctx context.Context, o Options, dir string) error {
	plan, err := container.NewPlan(o.Request)
	if err != nil {
		return err
	}
	return image.FillDir(dir, 0o700, func() error {
		dir := hostscan.Resolve(dir)
		for _, m := range plan.Mounts {
			if credpath.Within(m.Source, dir) {
				return fmt.Errorf("the bundle cannot be the mounted folder %s; name a new one", dir)
			}
		}
		if o.Image.Form == image.Rootfs && credpath.Within(dir, hostscan.Resolve(o.Image.Path)) {
			return errors.New("the bundle cannot be inside the root that it copies")
		}
		img, err := o.Stores.Open(ctx, o.Image)
		if err != nil {
			return o.imageError(err)
		}
		defer img.Close()
		variant, err := img.Native(ctx)
		if err != nil {
			return o.imageError(err)
		}
		if err := plan.SetImageEnv(variant.Config.Config.Env); err != nil {
			return err
		}
		binary, err := os.ReadFile(plan.Entry)
		if err != nil {
			return err
		}
		root := filepath.Join(dir, "rootfs")
		plan.Entry, plan.Own = filepath.Join(dir, "entry"), []string{dir}
		// The modes are set again, because the umask may have narrowed them.
		if err := errors.Join(os.WriteFile(plan.Entry, binary, 0o755), os.Chmod(plan.Entry, 0o755)); err != nil {
			return err
		}
		if err := errors.Join(os.Mkdir(root, 0o755), os.Chmod(root, 0o755)); err != nil {
			return err
		}
		s, err := plan.Spec(filepath.Base(dir), dir, plan.Rootless)
		if err != nil {
			return err
		}
		if err := img.Unpack(ctx, variant, root, o.Stores.Progress); err != nil {
			return o.imageError(err)
		}
		return container.Write(s, dir)
	})
}
