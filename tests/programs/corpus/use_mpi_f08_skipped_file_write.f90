! Rank 2 skips the collective write.
! ranks: 3
! verdict: deadlock
! suspects: [2]
! says: at waits
! says: at stray
program use_mpi_f08_skipped_file_write
  use mpi_f08
  implicit none
  integer, parameter :: mode = MPI_MODE_CREATE + MPI_MODE_WRONLY + MPI_MODE_DELETE_ON_CLOSE
  integer :: rank
  type(MPI_File) :: file
  logical :: fixed
  fixed = command_argument_count() > 0
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_File_open(MPI_COMM_WORLD, 'use_mpi_f08_skipped_file_write.dat', mode, MPI_INFO_NULL, file)
  if (rank /= 2 .or. fixed) then
    call MPI_File_write_at_all(file, 4_MPI_OFFSET_KIND * rank, rank, 1, MPI_INTEGER, MPI_STATUS_IGNORE) ! @waits
  end if
  call MPI_Barrier(MPI_COMM_WORLD) ! @stray
  call MPI_File_close(file)
  call MPI_Finalize()
end program
