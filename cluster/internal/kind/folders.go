package kind

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"example.com/space/cluster/internal/deploy"
	"example.com/space/cluster/internal/home"
	"example.com/space/cluster/internal/local"
)

// folder is a part of the home that a node mounts.
type folder struct {
	host, node string
	owner      int
}

func foldersOf(files home.Home, role string) []folder {
	folders := []folder{
		{files.NodeDir(role), deploy.WorkerDir, 0},
		{files.SharedBlobsDir(), deploy.BlobsDir, deploy.EngineUID},
	}
	if role == controlPlane {
		folders = append(folders, folder{files.PostgresDir(), deploy.PostgresDir, deploy.PostgresUID})
	}
	return folders
}

func allFolders(files home.Home, workers int) (folders []folder) {
	for _, role := range nodeRoles(workers) {
		folders = append(folders, foldersOf(files, role)...)
	}
	return folders
}

func hasFolders(files home.Home, workers int) bool {
	return local.Exists(files.KeysFile()) && !slices.ContainsFunc(allFolders(files, workers), func(f folder) bool {
		return !local.Exists(f.host)
	})
}

// makeFolders also makes the keys, last. It needs root unless everything is there.
func makeFolders(files home.Home, workers int) error {
	if hasFolders(files, workers) {
		return nil
	}
	for _, f := range allFolders(files, workers) {
		if err := errors.Join(os.MkdirAll(f.host, 0o755), os.Chown(f.host, f.owner, f.owner)); err != nil {
			return err
		}
	}
	if local.Exists(files.KeysFile()) {
		return nil
	}
	secrets, err := deploy.NewSecrets()
	if err != nil {
		return err
	}
	return files.WritePrivateJSON(files.KeysFile(), secrets)
}

func readKeys(files home.Home) (deploy.Secrets, error) {
	secrets, err := home.ReadJSON[deploy.Secrets](files.KeysFile())
	if err != nil {
		return secrets, fmt.Errorf("read the engine's keys, %s: %w: restore them, or start again with `space down --purge`",
			files.KeysFile(), err)
	}
	return secrets, nil
}

func clusterConfig(files home.Home, workers int, image string, addresses subnets, host ports) *v1alpha4.Cluster {
	config := &v1alpha4.Cluster{Networking: v1alpha4.Networking{
		APIServerAddress: loopback, PodSubnet: addresses.pods.String(), ServiceSubnet: addresses.services.String(),
	}}
	for _, role := range nodeRoles(workers) {
		node := v1alpha4.Node{Role: v1alpha4.WorkerRole, Image: image}
		for _, f := range foldersOf(files, role) {
			// Private, so that a pool's mount never reaches the host, and ends with its node.
			node.ExtraMounts = append(node.ExtraMounts, v1alpha4.Mount{HostPath: f.host, ContainerPath: f.node})
		}
		if role == controlPlane {
			node.Role = v1alpha4.ControlPlaneRole
			node.ExtraPortMappings = []v1alpha4.PortMapping{
				{ListenAddress: loopback, HostPort: int32(host.api), ContainerPort: deploy.APINodePort},
				{ListenAddress: loopback, HostPort: int32(host.dataPlane), ContainerPort: deploy.DataPlaneNodePort},
				{ListenAddress: loopback, HostPort: int32(host.e2b), ContainerPort: deploy.E2BNodePort},
			}
		}
		config.Nodes = append(config.Nodes, node)
	}
	return config
}
