// Surefire downloads its provider only when there is a test to run.
public class DownloadTest {
    @org.junit.Test
    public void runs() {}
}
