package mode

// Kubernetes is the user's choices for a cluster of their own, as they typed them. An empty field keeps what was.
type Kubernetes struct {
	Context, Registry, Namespace, Overlay     string
	APIURL, DataPlaneURL, E2BURL, NodeAddress string

	DatabaseURL                            string
	S3Bucket, S3Endpoint, S3Region, S3Role string
	// The paths of PEM files.
	DatabaseCA, S3CA string
}
